package picture

import "image"

// orientation is EXIF's tag 274, which says how to turn the stored pixels for display.
//
//	2 mirror left to right   3 turn 180°             4 mirror top to bottom
//	5 transpose              6 turn 90° clockwise    7 transverse             8 turn 90° anticlockwise
//
// Any other value leaves them as they are.
type orientation int

func (o orientation) swapsAxes() bool { return o >= 5 && o <= 8 }

func (o orientation) apply(stored Size) Size {
	if o.swapsAxes() {
		return Size{stored.Height, stored.Width}
	}
	return stored
}

// turn gives the pixels as displayed. stored starts at the origin.
func (o orientation) turn(stored *image.RGBA) *image.RGBA {
	if o < 2 || o > 8 {
		return stored
	}
	shown := o.apply(Size{stored.Rect.Dx(), stored.Rect.Dy()})
	turned := image.NewRGBA(image.Rect(0, 0, shown.Width, shown.Height))
	mirrorX, mirrorY := o == 2 || o == 3 || o == 6 || o == 7, o == 3 || o == 4 || o == 7 || o == 8
	for y := range stored.Rect.Dy() {
		for x := range stored.Rect.Dx() {
			toX, toY := x, y
			if o.swapsAxes() {
				toX, toY = y, x
			}
			if mirrorX {
				toX = shown.Width - 1 - toX
			}
			if mirrorY {
				toY = shown.Height - 1 - toY
			}
			turned.SetRGBA(toX, toY, stored.RGBAAt(x, y))
		}
	}
	return turned
}
