package rawjson

import (
	"strings"
	"testing"
)

func TestItemsAndMembersYieldOnlyTheirOwnKind(t *testing.T) {
	t.Parallel()
	for document, want := range map[string]string{
		` [ 1 , "a,]" ,[2,[]], {"b":"}"} ] `:     `1;"a,]";[2,[]];{"b":"}"};`,
		` { "a" : 1 , "\u0061":[{}], "":"\\" } `: `a=1;a=[{}];="\\";`,
		`[]`:                                     ``, `{}`: ``, `"[1]"`: ``, `12`: ``, `null`: ``, ``: ``,
	} {
		got := ""
		for item := range Items([]byte(document)) {
			got += string(item) + ";"
		}
		for name, value := range Members([]byte(document)) {
			got += name + "=" + string(value) + ";"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", document, got, want)
		}
	}
}

func TestItemsAllocatesNothing(t *testing.T) {
	data, n := []byte("["+strings.Repeat(`"a string of some length",`, 1000)+"0]"), 0
	allocations := testing.AllocsPerRun(1, func() {
		n = 0
		for range Items(data) {
			n++
		}
	})
	if allocations != 0 || n != 1001 {
		t.Errorf("%v allocations for %d items", allocations, n)
	}
}
