package header

import (
	"image"
	"math"
)

// Item is a picture in a HEIF file, which is to say HEIC or AVIF.
type Item struct {
	// Codec is "hvc1", "av01", or "grid" for a picture made of tiles.
	Codec string
	Coded Size
	// Crop is the part of Coded that is shown.
	Crop        image.Rectangle
	Orientation Orientation
	// Config is the body of `hvcC` or `av1C`.
	Config []byte
	// Profile is an ICC profile. NCLX is `primaries:u16be transfer:u16be matrix:u16be full_range:1`, in H.273's numbers.
	Profile, NCLX []byte
	IsAlpha       bool

	id int64
}

// Collection is the `meta` box of a HEIF file, which lists its items.
type Collection struct {
	meta       box
	properties []box
}

// maxBoxBytes bounds what is read of one box within `meta`, and so the time that it takes.
const maxBoxBytes = 1 << 20

// maxProperties is the most that an item's 15-bit index can name.
const maxProperties = 1 << 15

// ReadCollection gives an empty Collection for a damaged file.
func ReadCollection(s *Source) Collection {
	c := Collection{meta: s.file().find("meta").after(4)}
	c.meta.fields(64 << 10) // One read brings in all of a usual box.
	for property := range c.meta.find("iprp", "ipco").children() {
		if c.properties = append(c.properties, property); len(c.properties) == maxProperties {
			break
		}
	}
	return c
}

func heifHeader(s *Source) Header {
	primary := ReadCollection(s).Primary()
	if s.exhausted {
		return Header{}
	}
	return Header{Format: HEIF, Kind: Picture, Stored: Size{primary.Crop.Dx(), primary.Crop.Dy()}, Orientation: primary.Orientation}
}

// idBytes is the size of an item's id, which is 4 from some version of each box.
func idBytes(version, wideFrom int64) int {
	if version >= wideFrom {
		return 4
	}
	return 2
}

// Primary is the picture that the file shows.
func (c Collection) Primary() Item {
	f, version, _ := c.meta.find("pitm").versioned(8)
	return c.item(f.big(idBytes(version, 1)))
}

// item reads two boxes.
//
//	iinf  count, and `infe` boxes of id protection:2 codec:4
//	ipma  count:u32, and entries of id count:u8 indices      each has 1 byte, or 2 by flag 1, less its top bit, and counts from 1
func (c Collection) item(id int64) Item {
	item, iinf := Item{id: id}, c.meta.find("iinf")
	_, version, _ := iinf.versioned(4)
	for infe := range iinf.after(4 + int64(idBytes(version, 1))).children() {
		if f, version, _ := infe.versioned(14); f.big(idBytes(version, 3)) == id {
			item.Codec = string(f.skip(2).take(4))
			break
		}
	}
	f, version, flags := c.meta.find("iprp", "ipma").versioned(maxBoxBytes)
	indexBytes := 1 + int(flags&1)
	for f.skip(4); len(f.rest) > 0; {
		owner := f.big(idBytes(version, 1))
		for range f.big(1) {
			if index := int(f.big(indexBytes)) & (1<<(8*indexBytes-1) - 1); owner == id && index >= 1 && index <= len(c.properties) {
				item.apply(c.properties[index-1])
			}
		}
	}
	return item
}

func (item *Item) apply(property box) {
	switch f := property.fields(32); property.kind {
	case "ispe":
		item.Coded = Size{int(f.skip(4).big(4)), int(f.big(4))}
		if item.Crop.Empty() {
			item.Crop = image.Rect(0, 0, item.Coded.Width, item.Coded.Height)
		}
	case "clap": // Four fractions: the width, the height, and how far the centre lies from the picture's.
		fraction := func() float64 { return float64(int32(f.big(4))) / float64(max(f.big(4), 1)) }
		width, height, right, down := fraction(), fraction(), fraction(), fraction()
		corner := image.Pt(int(right+(float64(item.Coded.Width)-width)/2), int(down+(float64(item.Coded.Height)-height)/2))
		item.Crop = image.Rect(0, 0, int(math.Round(width)), int(math.Round(height))).Add(corner).Intersect(item.Crop)
	case "irot":
		item.Orientation = item.Orientation.turnedLeft(int(f.big(1)))
	case "imir":
		if f.big(1)&1 == 0 {
			item.Orientation.MirrorY = !item.Orientation.MirrorY
		} else {
			item.Orientation.MirrorX = !item.Orientation.MirrorX
		}
	case "hvcC", "av1C":
		item.Config = property.fields(maxBoxBytes).rest
	case "colr":
		if string(f.take(4)) == "nclx" {
			item.NCLX = f.take(7)
		} else {
			item.Profile = property.after(4).fields(maxBoxBytes).rest
		}
	case "auxC":
		item.IsAlpha = startsWith(property.after(4).fields(64).rest, "urn:mpeg:mpegB:cicp:systems:auxiliary:alpha", "urn:mpeg:hevc:2015:auxid:1")
	}
}

// maxReferences bounds the tiles of a picture. One of 200 megapixels has 768 of the usual size.
const maxReferences = 1024

// references gives the pairs of ids in the boxes of one kind within `iref`, each `from count:u16 to…`, that pass keep.
func (c Collection) references(kind string, keep func(from, to int64) bool) (pairs [][2]int64) {
	iref := c.meta.find("iref")
	_, version, _ := iref.versioned(4)
	for b := range iref.after(4).children() {
		f := b.fields(maxBoxBytes)
		from := f.big(idBytes(version, 1))
		for f.skip(2); b.kind == kind && len(f.rest) > 0 && len(pairs) < maxReferences; {
			if to := f.big(idBytes(version, 1)); keep(from, to) {
				pairs = append(pairs, [2]int64{from, to})
			}
		}
	}
	return pairs
}

// Tiles are those of a grid, row by row. Only the first has its properties, which the format makes the same for all.
func (c Collection) Tiles(grid Item) (tiles []Item) {
	for i, pair := range c.references("dimg", func(from, _ int64) bool { return from == grid.id }) {
		if tiles = append(tiles, Item{id: pair[1]}); i == 0 {
			tiles[0] = c.item(pair[1])
		}
	}
	return tiles
}

// Alpha is the grey picture that holds an item's transparency.
func (c Collection) Alpha(of Item) (Item, bool) {
	const maxAuxiliaries = 16
	pairs := c.references("auxl", func(_, to int64) bool { return to == of.id })
	for _, pair := range pairs[:min(len(pairs), maxAuxiliaries)] {
		if item := c.item(pair[0]); item.IsAlpha {
			return item, true
		}
	}
	return Item{}, false
}

// Extents gives each item's bytes, which are missing where the file is damaged. It reads `iloc`:
//
//	offset_size:4b length_size:4b base_size:4b index_size:4b count
//	id [method:u16, from version 1] reference:u16 base count:u16, and extents of [index] offset length
//
// Method 0 counts from the start of the file, and 1 from `idat`. A reference other than 0 names another file.
func (c Collection) Extents(items []Item) [][][]byte {
	places := map[int64]int{}
	for i, item := range items {
		places[item.id] = i
	}
	extents, idat := make([][][]byte, len(items)), c.meta.find("idat")
	f, version, _ := c.meta.find("iloc").versioned(maxBoxBytes)
	sizes := int(f.big(2))
	offsetBytes, lengthBytes, baseBytes, indexBytes := sizes>>12, sizes>>8&15, sizes>>4&15, sizes&15*int(min(version, 1))
	for f.skip(idBytes(version, 2)); len(f.rest) > 0; {
		place, wanted := places[f.big(idBytes(version, 2))]
		method, reference, base, count := f.big(2*int(min(version, 1)))&15, f.big(2), f.big(baseBytes), f.big(2)
		if !wanted || method > 1 || reference != 0 || count > maxReferences || extents[place] != nil {
			f.skip(int(count) * (indexBytes + offsetBytes + lengthBytes))
			continue
		}
		within := c.meta.source.file()
		if method == 1 {
			within = idat
		}
		for range count {
			offset, length := base+f.skip(indexBytes).big(offsetBytes), f.big(lengthBytes)
			if length == 0 {
				length = math.MaxInt32 // to the end
			}
			extents[place] = append(extents[place], within.after(offset).fields(length).rest)
		}
	}
	return extents
}
