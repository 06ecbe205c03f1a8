package keys

import (
	"errors"
	"io/fs"

	"go.uber.org/zap"

	"sidesign/config"
	"sidesign/internal/aigent"
	"sidesign/internal/fleet/relay"
	"sidesign/internal/keys/state"
	"sidesign/signer"
)

// FollowAchromatKey creates the identity if there is none. It hands the key to use, now and whenever its file changes.
func (h *Home) FollowAchromatKey(files *state.Watcher, use func(signer.Signer)) error {
	source, err := h.AchromatKey()
	if err == nil {
		err = source.Ensure(h.log)
	}
	if err != nil {
		return err
	}
	return files.Add("achromat_key", func() error {
		key, err := source.Read()
		if err == nil {
			h.log.Info("read the Achromat key", zap.String("file", source.Path), zap.String("public_key", key.PublicKey()))
			use(key)
		}
		return err
	}, source.Path, source.PassphraseFile)
}

// FollowAIgentKey hands AIgent Sphere's key to use, once there is one and whenever its file changes.
func (h *Home) FollowAIgentKey(files *state.Watcher, use func(*aigent.Key)) error {
	path, required := h.AIgentKeyPath(), h.plan.AIgentKeyFile != ""
	if _, err := h.Dir(); err != nil && !required {
		return err
	}
	return files.Add("aigent_key", func() error {
		key, err := aigent.ReadKey(path)
		if err == nil {
			use(key)
			required = true
		} else if !required && errors.Is(err, fs.ErrNotExist) {
			return nil // It is fetched at first need.
		}
		return err
	}, path)
}

// NewRelay returns the transport to the shared signer. It reads the token and the signer's CA, now and whenever
// they change. Close the transport after use.
func (h *Home) NewRelay(files *state.Watcher) (*relay.Transport, error) {
	p := h.plan
	transport := relay.NewTransport(relay.Options{
		Signer: p.Signer, Egress: h.Egress, Timeout: p.UpstreamTimeout, UserAgent: h.UserAgent, Log: h.log,
		IsSidecar: p.UsesSidecar,
	})
	follow := func(name, variable, path string, load func(string) error) error {
		if path == "" {
			return nil
		}
		return files.Add(name, func() error {
			if err := load(path); err != nil {
				return config.SettingErrorf(variable, "%w", err)
			}
			return nil
		}, path)
	}
	err := errors.Join(
		follow("signer_token", "SIDESIGN_SIGNER_TOKEN_FILE", p.SignerTokenFile, transport.LoadToken),
		follow("signer_ca", "SIDESIGN_SIGNER_CA_FILE", p.SignerCAFile, transport.LoadCA),
	)
	if err != nil {
		transport.Close()
		return nil, err
	}
	return transport, nil
}
