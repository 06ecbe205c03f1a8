package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"

	"sidesign/config"
	"sidesign/internal/achromat"
	"sidesign/internal/aigent"
	"sidesign/internal/state"
	"sidesign/internal/target"
)

// settings are the configuration as a command has adapted it, and the log that it describes.
type settings struct {
	config.Config
	log     *zap.Logger
	sandbox bool

	// extraRoots are more files of certificates for the CA bundle.
	extraRoots []string
}

// load reads the environment. Adapt, if not nil, changes the settings to suit the
// command and returns its own objections, so that all are reported at once.
func load(adapt func(*settings) error) (*settings, error) {
	cfg, warnings, err := config.Load(os.Environ())
	s := &settings{Config: cfg}
	if adapt != nil {
		err = errors.Join(err, adapt(s))
	}
	s.log = newLogger(s.LogLevel, s.LogFormat)
	for _, warning := range warnings {
		s.log.Warn(warning)
	}
	if err != nil {
		return nil, usageError{err}
	}
	return s, nil
}

// newLogger builds its own core, because zap's production preset samples, and
// would drop audit lines under load.
func newLogger(level, format string) *zap.Logger {
	threshold, _ := zapcore.ParseLevel(cmp.Or(level, "info")) // A bad level has been reported, and gives info.
	fields := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", MessageKey: "msg",
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.SecondsDurationEncoder,
	}
	encoder := zapcore.NewJSONEncoder(fields)
	if format == "console" || format == "" && term.IsTerminal(int(os.Stderr.Fd())) {
		fields.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
		fields.EncodeLevel = zapcore.CapitalLevelEncoder
		fields.EncodeDuration = zapcore.StringDurationEncoder
		fields.ConsoleSeparator = " "
		encoder = zapcore.NewConsoleEncoder(fields)
	}
	return zap.New(zapcore.NewCore(encoder, os.Stderr, threshold))
}

// checkExposure refuses to let the network use the keys by accident.
func (s *settings) checkExposure() error {
	host, port, _ := net.SplitHostPort(s.Listen) // What is no address has been reported.
	if port == "" || strings.HasPrefix(s.Listen, "unix:") || target.IsLoopback(host) || s.ClientsFile != "" || s.InsecureNoAuth {
		return nil
	}
	return fmt.Errorf("SIDESIGN_LISTEN: %s is not loopback, so whoever reaches it could use the keys; "+
		"set SIDESIGN_CLIENTS_FILE, or SIDESIGN_INSECURE_NO_AUTH=true if only your agents can reach it", s.Listen)
}

// checkFiles reports each file that a setting names and that is not there. None
// is ever created in its place: a mistyped path must not cost a new identity.
func (s *settings) checkFiles() error {
	return errors.Join(
		s.checkKeyFiles(),
		checkFile("SIDESIGN_CLIENTS_FILE", s.ClientsFile, "`sidesign client add NAME` creates it"),
		checkFile("SIDESIGN_TLS_CERT_FILE", s.TLSCertFile, "correct the path"),
		checkFile("SIDESIGN_TLS_KEY_FILE", s.TLSKeyFile, "correct the path"),
	)
}

func (s *settings) checkKeyFiles() (err error) {
	const remedy = "correct the path, or unset it to use the state directory's key"
	if !s.sandbox && s.AchromatURL != "" {
		err = errors.Join(
			checkFile("ACHROMAT_AGENT_KEY_FILE", s.AchromatKeyFile, remedy),
			checkFile("SIDESIGN_KEY_PASSPHRASE_FILE", s.KeyPassphraseFile, "correct the path"),
		)
	}
	if !s.sandbox && s.AIgentURL != "" {
		err = errors.Join(err, checkFile("SIDESIGN_AIGENT_KEY_FILE", s.AIgentKeyFile, remedy))
	}
	return err
}

func checkFile(variable, path, remedy string) error {
	if _, err := os.Stat(path); path != "" && err != nil {
		return fmt.Errorf("%s: cannot open %s: %w; %s", variable, path, errors.Unwrap(err), remedy)
	}
	return nil
}

func (s *settings) stateDir() (state.Dir, error) {
	if s.StateDir == "" {
		return "", usageError{errors.New("SIDESIGN_STATE_DIR: this user has no config directory; name a directory to keep the keys in")}
	}
	return state.Dir(s.StateDir), nil
}

// interceptedHosts returns the host names that the forward proxy answers for.
func (s *settings) interceptedHosts() []string {
	hosts := []string{achromat.Host, aigent.Host}
	for _, raw := range []string{s.AchromatURL, s.AIgentURL} {
		if u := origin(raw); u != nil {
			hosts = append(hosts, target.Hostname(u.Host))
		}
	}
	slices.Sort(hosts)
	return slices.Compact(hosts)
}

// origin parses a validated URL setting. It is nil for a service that is off.
func origin(raw string) *url.URL {
	u, err := url.Parse(raw)
	if raw == "" || err != nil {
		return nil
	}
	return u
}
