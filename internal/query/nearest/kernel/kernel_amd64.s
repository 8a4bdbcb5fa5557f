//go:build !purego

#include "textflag.h"

// In the distance kernels SI walks the query, DI the vector, and CX counts the values left.
// Each takes several registers a turn, then one register, then one value. Y0 to Y3 hold the sums.

#define CLEAR_SUMS \
	VXORPS Y0, Y0, Y0; \
	VXORPS Y1, Y1, Y1; \
	VXORPS Y2, Y2, Y2; \
	VXORPS Y3, Y3, Y3

#define ADVANCE(values) \
	ADDQ $(4*values), SI; \
	ADDQ $(4*values), DI; \
	SUBQ $(values), CX

// SUM_LANES leaves the sum of y's eight lanes in the lowest lane of x, its lower half.
#define SUM_LANES(y, x) \
	VEXTRACTF128 $1, y, X4; \
	VADDPS       X4, x, x;  \
	VMOVHLPS     x, x, X4;  \
	VADDPS       X4, x, x;  \
	VMOVSHDUP    x, X4;     \
	VADDSS       X4, x, x

#define SUM_ALL \
	VADDPS Y1, Y0, Y0; \
	VADDPS Y3, Y2, Y2; \
	VADDPS Y2, Y0, Y0; \
	SUM_LANES(Y0, X0)

#define ADD_SQUARED_DIFFERENCE(at, sum) \
	VMOVUPS     at(DI), Y4;     \
	VSUBPS      at(SI), Y4, Y4; \
	VFMADD231PS Y4, Y4, sum

#define ADD_PRODUCT(at, sum) \
	VMOVUPS     at(DI), Y4; \
	VFMADD231PS at(SI), Y4, sum

#define ADD_PRODUCT_AND_SQUARE(at, product, square) \
	ADD_PRODUCT(at, product); \
	VFMADD231PS Y4, Y4, square

// func squaredL2AVX2(query, vector []float32) float32
TEXT ·squaredL2AVX2(SB), NOSPLIT, $0-52
	MOVQ query_base+0(FP), SI
	MOVQ vector_base+24(FP), DI
	MOVQ vector_len+32(FP), CX
	CLEAR_SUMS

by32:
	CMPQ CX, $32
	JLT  by8
	ADD_SQUARED_DIFFERENCE(0, Y0)
	ADD_SQUARED_DIFFERENCE(32, Y1)
	ADD_SQUARED_DIFFERENCE(64, Y2)
	ADD_SQUARED_DIFFERENCE(96, Y3)
	ADVANCE(32)
	JMP  by32

by8:
	CMPQ CX, $8
	JLT  sum
	ADD_SQUARED_DIFFERENCE(0, Y0)
	ADVANCE(8)
	JMP  by8

sum:
	SUM_ALL

by1:
	TESTQ       CX, CX
	JZ          done
	VMOVSS      (DI), X4
	VSUBSS      (SI), X4, X4
	VFMADD231SS X4, X4, X0
	ADVANCE(1)
	JMP         by1

done:
	VZEROUPPER
	MOVSS X0, ret+48(FP)
	RET

// func dotAVX2(query, vector []float32) float32
TEXT ·dotAVX2(SB), NOSPLIT, $0-52
	MOVQ query_base+0(FP), SI
	MOVQ vector_base+24(FP), DI
	MOVQ vector_len+32(FP), CX
	CLEAR_SUMS

by32:
	CMPQ CX, $32
	JLT  by8
	ADD_PRODUCT(0, Y0)
	ADD_PRODUCT(32, Y1)
	ADD_PRODUCT(64, Y2)
	ADD_PRODUCT(96, Y3)
	ADVANCE(32)
	JMP  by32

by8:
	CMPQ CX, $8
	JLT  sum
	ADD_PRODUCT(0, Y0)
	ADVANCE(8)
	JMP  by8

sum:
	SUM_ALL

by1:
	TESTQ       CX, CX
	JZ          done
	VMOVSS      (DI), X4
	VFMADD231SS (SI), X4, X0
	ADVANCE(1)
	JMP         by1

done:
	VZEROUPPER
	MOVSS X0, ret+48(FP)
	RET

// func dotAndSquareAVX2(query, vector []float32) (product, square float32)
TEXT ·dotAndSquareAVX2(SB), NOSPLIT, $0-56
	MOVQ query_base+0(FP), SI
	MOVQ vector_base+24(FP), DI
	MOVQ vector_len+32(FP), CX
	CLEAR_SUMS

by16:
	CMPQ CX, $16
	JLT  by8
	ADD_PRODUCT_AND_SQUARE(0, Y0, Y1)
	ADD_PRODUCT_AND_SQUARE(32, Y2, Y3)
	ADVANCE(16)
	JMP  by16

by8:
	CMPQ CX, $8
	JLT  sum
	ADD_PRODUCT_AND_SQUARE(0, Y0, Y1)
	ADVANCE(8)

sum:
	VADDPS Y2, Y0, Y0
	VADDPS Y3, Y1, Y1
	SUM_LANES(Y0, X0)
	SUM_LANES(Y1, X1)

by1:
	TESTQ       CX, CX
	JZ          done
	VMOVSS      (DI), X4
	VFMADD231SS (SI), X4, X0
	VFMADD231SS X4, X4, X1
	ADVANCE(1)
	JMP         by1

done:
	VZEROUPPER
	MOVSS X0, product+48(FP)
	MOVSS X1, square+52(FP)
	RET

// func widenFloat16AVX2(to []float32, from []byte)
TEXT ·widenFloat16AVX2(SB), NOSPLIT, $0-48
	MOVQ  to_base+0(FP), DI
	MOVQ  to_len+8(FP), CX
	MOVQ  from_base+24(FP), SI
	TESTQ CX, CX
	JZ    done

by8:
	VCVTPH2PS (SI), Y0
	VMOVUPS   Y0, (DI)
	ADDQ      $16, SI
	ADDQ      $32, DI
	SUBQ      $8, CX
	JGT       by8
	VZEROUPPER

done:
	RET

// func widenBFloat16AVX2(to []float32, from []byte)
TEXT ·widenBFloat16AVX2(SB), NOSPLIT, $0-48
	MOVQ  to_base+0(FP), DI
	MOVQ  to_len+8(FP), CX
	MOVQ  from_base+24(FP), SI
	TESTQ CX, CX
	JZ    done

by8:
	VPMOVZXWD (SI), Y0
	VPSLLD    $16, Y0, Y0
	VMOVDQU   Y0, (DI)
	ADDQ      $16, SI
	ADDQ      $32, DI
	SUBQ      $8, CX
	JGT       by8
	VZEROUPPER

done:
	RET
