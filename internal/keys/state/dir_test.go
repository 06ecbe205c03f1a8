package state

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"sync"
	"syscall"
	"testing"
)

func TestWithoutHardLinksOneCreateWinsAndIsNeverWrittenOver(t *testing.T) {
	t.Parallel()
	dir := Dir(t.TempDir())
	noLinks := func(from, to string) error { return &os.LinkError{Op: "link", Old: from, New: to, Err: syscall.EPERM} }
	unlock, err := dir.Lock(t.Context(), "key") // As the issuer of a key holds it.
	if err != nil {
		t.Fatal(err)
	}
	defer unlock()

	var racers sync.WaitGroup
	winners := make(chan string, 16)
	for i := range cap(winners) {
		racers.Go(func() {
			if err := dir.create("key", []byte(strconv.Itoa(i)), noLinks); err == nil {
				winners <- strconv.Itoa(i)
			} else if !errors.Is(err, fs.ErrExist) {
				t.Error(err)
			}
		})
	}
	racers.Wait()
	if got, err := dir.Read("key"); len(winners) != 1 || string(got) != <-winners {
		t.Errorf("not exactly one won, or the file's %q is not the winner's: %v", got, err)
	}
}
