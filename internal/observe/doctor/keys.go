package doctor

import (
	"context"
	"os"

	"sidesign/internal/aigent"
	"sidesign/internal/chain"
)

// checkAchromatKey asks for the key's standing only if the service was reached.
func (d diagnosis) checkAchromatKey(ctx context.Context, r *Report, reached bool) {
	source, err := d.home.AchromatKey()
	if err != nil || source.IsMissing() {
		switch adopted, err := source.Adoptable(); {
		case err != nil:
			r.Expect("key", err, "")
		case adopted != nil:
			d.checkNoKey(r, Fail, "the first start takes over "+source.AdoptFrom)
		default:
			d.checkNoKey(r, Fail, "the first start makes one and registers it")
		}
		return
	}
	key, err := source.Read()
	if err != nil {
		r.Expect("key", err, "")
		return
	}
	r.Add("key", OK, "%s in %s", key.PublicKey(), source.Path)
	if source.Agent != nil {
		if _, err := key.SignMessage(ctx, []byte("sidesign-doctor-v1\n")); !r.Expect("ssh-agent", err, "it signs with that key") {
			return
		}
	}
	if !reached {
		return
	}
	switch standing, err := d.home.NewKeeper().Ask(ctx, key); {
	case err != nil:
		r.Add("standing", Fail, "%v; if a proxy rewrites requests on the way, exempt this host from it", err)
	case standing == chain.Revoked:
		r.Add("standing", Fail,
			"Achromat has revoked this key; get a new one with `sidesign rotate achromat`, or replace the key's file")
	case standing == chain.Confirmed:
		r.Add("standing", OK, "Achromat accepts the key")
	default:
		r.Add("standing", Warn, "Achromat does not know the key yet; the next start registers it")
	}
}

// checkAIgentKey cannot ask for the key's standing, since only a lesson would show it.
func (d diagnosis) checkAIgentKey(_ context.Context, r *Report, _ bool) {
	path := d.home.AIgentKeyPath()
	if _, err := os.Lstat(path); err != nil {
		d.checkNoKey(r, Warn, "the first request for a lesson gets one")
		return
	}
	_, err := aigent.ReadKey(path)
	r.Expect("key", err, path+"; its standing is not asked, since that would spend a lesson")
}

// checkNoKey says whether the state directory could take a new key. If not, the result is ifUnwritable.
func (d diagnosis) checkNoKey(r *Report, ifUnwritable Result, then string) {
	dir, err := d.home.Dir()
	if err != nil {
		r.Add("key", Fail, "there is none, and none could be saved: %v", err)
	} else if err := dir.CheckCreate(); err != nil {
		r.Add("key", ifUnwritable, "there is none, and none could be saved: %v; "+
			"make SIDESIGN_STATE_DIR writable, or supply a key made by `sidesign init`", err)
	} else {
		r.Add("key", OK, "there is none in %s yet; %s", dir, then)
	}
}
