package manifest

import "google.golang.org/protobuf/encoding/protowire"

// A transaction's operation is whichever field from 100 on it has.
const firstOperation = 100

var operations = []string{
	"Append", "Delete", "Overwrite", "CreateIndex", "Rewrite", "Merge", "Restore", "ReserveFragments", "Update",
	"Project", "UpdateConfig", "DataReplacement", "UpdateMemWalState", "Clone", "UpdateBases", "DataOverlay",
}

// Operation is what a transaction did.
type Operation struct {
	// Name is "" if it is not known.
	Name string
	// IsCompaction says that it moved values to other files, and changed none.
	IsCompaction bool
}

// ParseOperation reads a transaction message.
func ParseOperation(transaction []byte) Operation {
	for len(transaction) > 0 {
		number, _, size := protowire.ConsumeField(transaction)
		if size < 0 {
			break
		}
		if i := int(number) - firstOperation; i >= 0 && i < len(operations) {
			_, _, tagSize := protowire.ConsumeTag(transaction)
			message, _ := protowire.ConsumeBytes(transaction[tagSize:size])
			name := operations[i]
			return Operation{name, name == "Rewrite" || name == "DataReplacement" && deniesDataChange(message)}
		}
		transaction = transaction[size:]
	}
	return Operation{}
}

// deniesDataChange reports whether a DataReplacement has its optional flag data_change, and has it false.
func deniesDataChange(message []byte) (denies bool) {
	const dataChangeField = 2
	for len(message) > 0 {
		number, kind, size := protowire.ConsumeField(message)
		if size < 0 {
			return false
		}
		if number == dataChangeField && kind == protowire.VarintType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeVarint(message[tagSize:])
			denies = value == 0
		}
		message = message[size:]
	}
	return denies
}
