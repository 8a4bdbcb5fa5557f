package damage

import (
	"regexp"
	"slices"
	"strconv"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// slot is one field of one message, set or not.
type slot struct {
	message protoreflect.Message
	field   protoreflect.FieldDescriptor
}

// appendSlots leaves out the unchosen members of a oneof, which would outnumber the rest.
func appendSlots(slots []slot, m protoreflect.Message) []slot {
	fields := m.Descriptor().Fields()
	for i := range fields.Len() {
		field, has := fields.Get(i), m.Has(fields.Get(i))
		if oneof := field.ContainingOneof(); has || oneof == nil || oneof.IsSynthetic() {
			slots = append(slots, slot{m, field})
		}
		switch {
		case !has || field.Message() == nil || field.IsMap():
		case field.IsList():
			for list, j := m.Get(field).List(), 0; j < list.Len(); j++ {
				slots = appendSlots(slots, list.Get(j).Message())
			}
		default:
			slots = appendSlots(slots, m.Get(field).Message())
		}
	}
	return slots
}

func (s *Spares) edit(at slot, c change) {
	m, field := at.message, at.field
	switch {
	case c.operation >= 240:
		m.Clear(field)
	case field.IsMap():
		entry := pick(metadata, c.operand)
		m.Mutable(field).Map().Set(protoreflect.ValueOfString(entry[0]).MapKey(), protoreflect.ValueOfBytes([]byte(entry[1])))
	case field.IsList():
		s.editList(m.Mutable(field).List(), field, c)
	default:
		m.Set(field, s.changed(m.Get(field), field, c))
	}
}

func (s *Spares) editList(list protoreflect.List, field protoreflect.FieldDescriptor, c change) {
	if list.Len() == 0 {
		list.Append(s.changed(list.NewElement(), field, c))
		return
	}
	i, last := c.operand>>16%list.Len(), list.Len()-1
	switch chosen := list.Get(i); c.operation / 32 {
	case 0:
		for ; i < last; i++ {
			list.Set(i, list.Get(i+1))
		}
		list.Truncate(last)
	case 1:
		list.Append(cloned(chosen, field))
	case 2:
		list.Set(i, list.Get(last))
		list.Set(last, chosen)
	default:
		list.Set(i, s.changed(chosen, field, c))
	}
}

func cloned(value protoreflect.Value, field protoreflect.FieldDescriptor) protoreflect.Value {
	if field.Message() == nil {
		return value
	}
	return protoreflect.ValueOfMessage(proto.Clone(value.Message().Interface()).ProtoReflect())
}

func (s *Spares) changed(old protoreflect.Value, field protoreflect.FieldDescriptor, c change) protoreflect.Value {
	spare := pick(s.values[spareKey(field)], c.operand)
	switch field.Kind() {
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(!old.Bool())
	case protoreflect.MessageKind:
		if !spare.IsValid() {
			return protoreflect.ValueOfMessage(old.Message().New())
		}
		return grafted(cloned(spare, field), old.Message(), c)
	case protoreflect.StringKind:
		if c.operation%16 < 10 && spare.IsValid() {
			return spare
		}
		return protoreflect.ValueOfString(c.text(old.String()))
	case protoreflect.BytesKind:
		if c.operation%16 == 0 && spare.IsValid() {
			return spare
		}
		return protoreflect.ValueOfBytes(c.bytes(old.Bytes()))
	}
	return ofNumber(field, c.number(numberOf(old)))
}

// grafted sometimes puts old inside its replacement, which nests codecs as no writer does.
func grafted(spare protoreflect.Value, old protoreflect.Message, c change) protoreflect.Value {
	inside := slices.DeleteFunc(appendSlots(nil, spare.Message()), func(s slot) bool {
		return s.field.Message() != old.Descriptor() || s.field.IsList()
	})
	if c.operation%2 == 1 && len(inside) > 0 && old.IsValid() {
		at := pick(inside, c.operation/2)
		at.message.Set(at.field, protoreflect.ValueOfMessage(old))
	}
	return spare
}

var digits = regexp.MustCompile(`\d+`)

// text changes the numbers in a type or a file's name, or wraps it.
func (c change) text(old string) string {
	if c.operation%16 >= 14 {
		around := pick(wrappers, c.operand)
		return around[0] + old + around[1]
	}
	at := pick(digits.FindAllStringIndex(old, -1), c.operand>>16)
	if at == nil {
		return old[:c.operand%(len(old)+1)]
	}
	number, _ := strconv.ParseUint(old[at[0]:at[1]], 10, 64)
	c.operation /= 16
	return old[:at[0]] + strconv.FormatInt(int64(c.number(number)), 10) + old[at[1]:]
}

func (c change) bytes(old []byte) []byte {
	edited := slices.Clone(old)
	if c.operation%16 < 3 {
		return append(edited, make([]byte, 16)...)[:c.operand%(len(old)+16)]
	}
	c.overwrite(edited, c.operand>>8&0xFF)
	return edited
}

// everywhere changes one of the numbers among slots, and every number among all that equals it.
func (c change) everywhere(slots []slot, place int, all []slot) {
	isCount := func(s slot) bool {
		return s.field.Kind() == protoreflect.Uint64Kind && !s.field.IsList() && s.message.Has(s.field)
	}
	chosen := pick(slices.DeleteFunc(slots, func(s slot) bool { return !isCount(s) }), place)
	if chosen.field == nil {
		return
	}
	old := chosen.message.Get(chosen.field).Uint()
	for _, s := range all {
		if isCount(s) && s.message.Get(s.field).Uint() == old {
			s.message.Set(s.field, protoreflect.ValueOfUint64(c.number(old)))
		}
	}
}

func numberOf(value protoreflect.Value) uint64 {
	switch value.Interface().(type) {
	case protoreflect.EnumNumber:
		return uint64(value.Enum())
	case int32, int64:
		return uint64(value.Int())
	}
	return value.Uint()
}

func ofNumber(field protoreflect.FieldDescriptor, number uint64) protoreflect.Value {
	switch field.Kind() {
	case protoreflect.EnumKind:
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(number % 8))
	case protoreflect.Int32Kind:
		return protoreflect.ValueOfInt32(int32(number))
	case protoreflect.Int64Kind:
		return protoreflect.ValueOfInt64(int64(number))
	case protoreflect.Uint32Kind:
		return protoreflect.ValueOfUint32(uint32(number))
	default:
		return protoreflect.ValueOfUint64(number)
	}
}
