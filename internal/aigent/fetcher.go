package aigent

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"time"

	"go.uber.org/zap"

	"sidesign/internal/chain"
	"sidesign/internal/keys/state"
	"sidesign/internal/net/upstream"
)

const (
	// replyFile is made, full of spaces, before a key is asked for. That proves
	// that there is room, and the reply goes there before anything reads it.
	replyFile = "aigent_key.reply"
	replyRoom = 16 << 10
	waitFile  = "aigent_key.wait"

	waitAfterLoss    = 10 * time.Minute
	waitAfterRefusal = time.Minute
	// longestWait is more than the service ever asks for. A longer one was written under a wrong clock.
	longestWait = 25 * time.Hour
)

// A KeyFetcher gets bearer keys from the service, which shows each once and gives
// three a day. Processes that share a state directory take turns under a file
// lock, and each step is on disk before the next, so a crash wastes no second key.
type KeyFetcher struct {
	Dir    state.Dir
	Client *upstream.Client
	Log    *zap.Logger
	Now    func() time.Time

	voidWait []byte // what waitFile held when a sandbox was reset
}

// A wait is a time before which no key may be asked for. It is also an error.
type wait struct {
	Until   time.Time `json:"until"`
	Cause   string    `json:"cause"`
	Limited bool      `json:"limited,omitempty"`
}

func (w *wait) Error() string {
	return w.Cause + "; the next attempt can be made at " + w.Until.UTC().Format(time.RFC3339)
}

// Obtain returns the state directory's key, and gets one if there is none.
func (f *KeyFetcher) Obtain(ctx context.Context) (*Key, error) {
	if key, err := ReadKey(f.Dir.Path(KeyFile)); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	unlock, err := f.Dir.Lock(ctx, KeyFile)
	if err != nil {
		return nil, cannotSave(err)
	}
	defer unlock()
	if key, err := ReadKey(f.Dir.Path(KeyFile)); !errors.Is(err, fs.ErrNotExist) {
		return key, err
	}
	if _, err := os.Readlink(f.Dir.Path(KeyFile)); err == nil {
		return nil, fmt.Errorf("%s is a link that leads nowhere; restore the key that it led to, or delete the link",
			f.Dir.Path(KeyFile))
	}

	key, err := f.issue(ctx, nil)
	if err != nil {
		return nil, err
	}
	if err := f.Dir.Create(KeyFile, key.file()); err != nil {
		f.Log.Warn("the AIgent key stays in "+f.Dir.Path(replyFile)+" for now", zap.Error(err))
		return key, nil
	}
	f.tidy()
	f.Log.Info("got an AIgent key", zap.String("file", f.Dir.Path(KeyFile)))
	return key, nil
}

// Rotate gets a new key, and only then puts it in the place of the state
// directory's key. It returns the path at which the old one is kept.
func (f *KeyFetcher) Rotate(ctx context.Context) (kept string, err error) {
	unlock, err := f.Dir.Lock(ctx, KeyFile)
	if err != nil {
		return "", cannotSave(err)
	}
	defer unlock()
	current, _ := ReadKey(f.Dir.Path(KeyFile)) // A damaged file is kept like any other.
	key, err := f.issue(ctx, current)
	if err != nil {
		return "", err
	}
	const staged = ".aigent_key.next.tmp" // Only ever a copy of replyFile's key.
	if err = f.Dir.Replace(staged, key.file(), 0o600); err == nil {
		kept, err = f.Dir.Promote(staged, KeyFile, f.Now())
	}
	if err != nil {
		return "", fmt.Errorf("%w; the new key is safe in %s, and the next rotation goes on with it", err, f.Dir.Path(replyFile))
	}
	f.tidy()
	return kept, nil
}

// issue returns a key other than current, which is by then saved in replyFile.
func (f *KeyFetcher) issue(ctx context.Context, current *Key) (*Key, error) {
	reply, err := f.Dir.Read(replyFile)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if current != nil && current.equal(keyIn(reply)) { // A crash came before tidy.
		f.tidy()
		reply = nil
	}
	if holdsNoKey(reply) {
		if reply, err = f.ask(ctx); err != nil {
			return nil, err
		}
	}
	if key := keyIn(reply); key != nil {
		return key, nil
	}
	return nil, fmt.Errorf("the service's reply has no key under a name that sidesign knows; it is saved in %s: "+
		"move any old %s to another name, put the new key alone in its place, then delete the reply. "+
		"No key is asked for while the reply is there", f.Dir.Path(replyFile), f.Dir.Path(KeyFile))
}

// ask requests a key, if it may, and returns the reply once that is saved.
func (f *KeyFetcher) ask(ctx context.Context) ([]byte, error) {
	var earlier wait
	if data, err := f.Dir.Read(waitFile); err == nil && !bytes.Equal(data, f.voidWait) && json.Unmarshal(data, &earlier) == nil {
		if left := earlier.Until.Sub(f.Now()); 0 < left && left <= longestWait {
			return nil, &earlier
		}
	}

	// Until a reply is in hand, the disk says that it was lost.
	lost := &wait{
		Until: f.Now().Add(waitAfterLoss),
		Cause: "the reply to a request for a key was lost, and may have cost one of the day's three",
	}
	err := f.Dir.Replace(replyFile, bytes.Repeat([]byte{' '}, replyRoom), 0o600)
	if err == nil {
		err = f.hold(lost)
	}
	if err != nil {
		f.tidy()
		return nil, cannotSave(err)
	}

	// Neither an agent that hangs up nor a shutdown may cut this short.
	quiet := context.AfterFunc(ctx, func() {
		f.Log.Warn("waiting for an AIgent key that is shown only once; stopping sidesign by force now would lose it")
	})
	resp, err := f.Client.Fetch(context.WithoutCancel(ctx), upstream.Message{
		Method: http.MethodPost, URL: &url.URL{Path: pathKey},
	})
	quiet()
	if err != nil && !chain.ErrorFrom(err, http.MethodPost).MayHaveRun() {
		f.tidy()
		return nil, err
	}
	if err == nil && (resp.Source() == chain.FromProxy || isPlaceholderReply(resp.Content)) {
		f.tidy()
		return nil, errAnotherSidesign
	}
	next := lost
	if err == nil {
		if reply := resp.Content; mayHoldKey(resp) {
			return reply, f.save(ctx, reply)
		}
		next = f.afterRefusal(resp, lost)
	} else {
		f.Log.Warn("the request for an AIgent key failed", zap.Error(err))
	}
	_ = f.Dir.Remove(replyFile) // Blank, it is as good as absent.
	_ = f.hold(next)            // Failing that, the wait for a lost reply stands.
	return nil, next
}

// afterRefusal returns the wait that the service asks for, or else one that suits the refusal.
func (f *KeyFetcher) afterRefusal(resp *chain.Reply, lost *wait) *wait {
	asked := retryAfter(resp)
	switch code := resp.Code; {
	case code == codeRateLimited:
		return &wait{Until: f.Now().Add(cmp.Or(asked, untilMidnight(resp))), Limited: true,
			Cause: "this client has had its three keys for the day (RATE_LIMITED); " +
				"wait, or set SIDESIGN_AIGENT_KEY_FILE to a key that you have"}
	case code != "", resp.StatusCode/100 == 3, resp.StatusCode/100 == 4:
		return &wait{
			Until: f.Now().Add(cmp.Or(asked, waitAfterRefusal)), Cause: "the service gave no key (" + resp.Describe() + ")",
		}
	case asked > waitAfterLoss:
		return &wait{Until: f.Now().Add(asked), Cause: lost.Cause}
	default: // An empty success, a web page or a gateway's error: the key may have been made.
		return lost
	}
}

// save does not give up until the process is told to stop, since the reply exists nowhere else.
func (f *KeyFetcher) save(ctx context.Context, reply []byte) error {
	for f.Dir.Fill(replyFile, reply) != nil {
		err := f.Dir.Replace(replyFile, reply, 0o600)
		if err == nil {
			break
		}
		f.Log.Error("cannot save the new AIgent key, which is shown only once; will keep trying", zap.Error(err))
		select {
		case <-time.After(2 * time.Second):
		case <-ctx.Done():
			return err
		}
	}
	return nil
}

func (f *KeyFetcher) hold(w *wait) error {
	data, err := json.Marshal(w)
	if err != nil {
		return err
	}
	return f.Dir.Replace(waitFile, append(data, '\n'), 0o600)
}

// afterReset returns a copy that does not heed the wait that is saved now, since the sandbox that asked for it has been reset.
func (f *KeyFetcher) afterReset() *KeyFetcher {
	next := *f
	next.voidWait, _ = f.Dir.Read(waitFile) // Usually there is none.
	return &next
}

// tidy removes the traces of an attempt. Those that it cannot remove do no harm.
func (f *KeyFetcher) tidy() {
	_ = f.Dir.Remove(waitFile)
	_ = f.Dir.Remove(replyFile)
}

func cannotSave(err error) error {
	return chain.Fault{
		Cause: fmt.Sprintf("none was asked for, because it could not be saved (%v)", err),
		Advice: "run `sidesign init --aigent` on a writable state directory, then add its " + KeyFile +
			" file to this one (or to its Secret), or set SIDESIGN_AIGENT_KEY_FILE",
	}
}
