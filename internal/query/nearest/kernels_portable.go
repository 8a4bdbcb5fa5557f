//go:build !amd64 || purego

package nearest

func float32Kernels() kernels[float32] { return portableKernels[float32]() }

func widenFloat16(to []float32, from []byte) { widenFloat16Portable(to, from) }

func widenBFloat16(to []float32, from []byte) { widenBFloat16Portable(to, from) }
