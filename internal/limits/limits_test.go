package limits

import (
	"reflect"
	"strings"
	"testing"

	"github.com/alecthomas/kong"
	"github.com/dustin/go-humanize"
)

func TestDefaultMatchesTheFlags(t *testing.T) {
	var parsed Limits
	bytes := kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
		n, err := humanize.ParseBytes(ctx.Scan.Pop().String())
		target.SetInt(int64(n))
		return err
	})
	if _, err := kong.Must(&parsed, kong.NamedMapper("bytes", bytes)).Parse(nil); err != nil || parsed != Default() {
		t.Errorf("the flags give %+v (%v), want %+v", parsed, err, Default())
	}
}

func TestValidateNamesEveryFlag(t *testing.T) {
	for i := range reflect.TypeFor[Limits]().NumField() {
		l := Default()
		reflect.ValueOf(&l).Elem().Field(i).SetInt(-1)
		name := reflect.TypeFor[Limits]().Field(i).Name
		if err := l.Validate(); err == nil || !strings.HasPrefix(strings.ReplaceAll(err.Error(), "-", ""), strings.ToLower(name)+" ") {
			t.Errorf("a negative %s gives %v", name, err)
		}
	}
}
