//go:build !amd64 || purego

package kernel

// Float32 returns the fastest loops that this processor runs.
func Float32() Set[float32] { return Portable[float32]() }

// WidenFloat16 decodes len(to) half floats.
func WidenFloat16(to []float32, from []byte) { widenFloat16Portable(to, from) }

// WidenBFloat16 decodes len(to) bfloat16 values.
func WidenBFloat16(to []float32, from []byte) { widenBFloat16Portable(to, from) }

var (
	sumTables, weighTables   = sumTablesPortable, weighTablesPortable
	dotBytes, squaredL2Bytes = dotBytesPortable, squaredL2BytesPortable
)
