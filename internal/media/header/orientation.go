package header

// Orientation says how to turn the stored pixels for display: first the transposition, and then the mirrors.
type Orientation struct{ Transpose, MirrorX, MirrorY bool }

// exifOrientations are the values of EXIF's tag 274. Any other leaves the pixels as they are.
var exifOrientations = map[int64]Orientation{
	2: {MirrorX: true},
	3: {MirrorX: true, MirrorY: true},
	4: {MirrorY: true},
	5: {Transpose: true},
	6: {Transpose: true, MirrorX: true}, // a quarter turn clockwise
	7: {Transpose: true, MirrorX: true, MirrorY: true},
	8: {Transpose: true, MirrorY: true},
}

// Apply gives the displayed size of a stored one, and also the reverse.
func (o Orientation) Apply(stored Size) Size {
	if o.Transpose {
		return Size{stored.Height, stored.Width}
	}
	return stored
}

// turnedLeft is o followed by some quarter turns anticlockwise.
func (o Orientation) turnedLeft(quarters int) Orientation {
	for range quarters & 3 {
		o = Orientation{Transpose: !o.Transpose, MirrorX: o.MirrorY, MirrorY: !o.MirrorX}
	}
	return o
}
