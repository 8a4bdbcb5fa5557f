package filewriter

import (
	"fmt"

	"github.com/lanceql/lanceql/lance/internal/fault"
)

// Version is a file format, numbered as in a manifest.
type Version struct{ Major, Minor uint32 }

var v20, v21, v22 = Version{2, 0}, Version{2, 1}, Version{2, 2}

// ParseVersion accepts the formats that can be written.
func ParseVersion(name string) (Version, error) {
	for _, v := range []Version{v20, v21, v22} {
		if v.String() == name {
			return v, nil
		}
	}
	return Version{}, fault.Unsupported("file format %q cannot be written; 2.0, 2.1 and 2.2 can", name)
}

func (v Version) String() string { return fmt.Sprintf("%d.%d", v.Major, v.Minor) }

// inFooter is the version as a file spells it. Format 2.0 kept the number that it had as an experiment.
func (v Version) inFooter() Version {
	if v == v20 {
		return Version{0, 3}
	}
	return v
}
