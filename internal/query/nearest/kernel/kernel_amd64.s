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

// In the kernels over bytes SI walks the query, DI the code, and CX counts the values left.

#define ADVANCE_BYTES(values) \
	ADDQ $(4*values), SI; \
	ADDQ $(values), DI;   \
	SUBQ $(values), CX

#define WIDEN_8_BYTES(at) \
	VPMOVZXBD at(DI), Y4; \
	VCVTDQ2PS Y4, Y4

#define WIDEN_BYTE \
	MOVBLZX   (DI), AX; \
	VMOVD     AX, X4;   \
	VCVTDQ2PS X4, X4

#define ADD_BYTE_PRODUCT(at, sum) \
	WIDEN_8_BYTES(at); \
	VFMADD231PS (4*at)(SI), Y4, sum

#define ADD_BYTE_DIFFERENCE(at, sum) \
	WIDEN_8_BYTES(at);              \
	VSUBPS      (4*at)(SI), Y4, Y4; \
	VFMADD231PS Y4, Y4, sum

// func dotBytesAVX2(query []float32, code []byte) float32
TEXT ·dotBytesAVX2(SB), NOSPLIT, $0-52
	MOVQ query_base+0(FP), SI
	MOVQ code_base+24(FP), DI
	MOVQ code_len+32(FP), CX
	CLEAR_SUMS

by32:
	CMPQ CX, $32
	JLT  by8
	ADD_BYTE_PRODUCT(0, Y0)
	ADD_BYTE_PRODUCT(8, Y1)
	ADD_BYTE_PRODUCT(16, Y2)
	ADD_BYTE_PRODUCT(24, Y3)
	ADVANCE_BYTES(32)
	JMP  by32

by8:
	CMPQ CX, $8
	JLT  sum
	ADD_BYTE_PRODUCT(0, Y0)
	ADVANCE_BYTES(8)
	JMP  by8

sum:
	SUM_ALL

by1:
	TESTQ       CX, CX
	JZ          done
	WIDEN_BYTE
	VFMADD231SS (SI), X4, X0
	ADVANCE_BYTES(1)
	JMP         by1

done:
	VZEROUPPER
	MOVSS X0, ret+48(FP)
	RET

// func squaredL2BytesAVX2(query []float32, code []byte) float32
TEXT ·squaredL2BytesAVX2(SB), NOSPLIT, $0-52
	MOVQ query_base+0(FP), SI
	MOVQ code_base+24(FP), DI
	MOVQ code_len+32(FP), CX
	CLEAR_SUMS

by32:
	CMPQ CX, $32
	JLT  by8
	ADD_BYTE_DIFFERENCE(0, Y0)
	ADD_BYTE_DIFFERENCE(8, Y1)
	ADD_BYTE_DIFFERENCE(16, Y2)
	ADD_BYTE_DIFFERENCE(24, Y3)
	ADVANCE_BYTES(32)
	JMP  by32

by8:
	CMPQ CX, $8
	JLT  sum
	ADD_BYTE_DIFFERENCE(0, Y0)
	ADVANCE_BYTES(8)
	JMP  by8

sum:
	SUM_ALL

by1:
	TESTQ       CX, CX
	JZ          done
	WIDEN_BYTE
	VSUBSS      (SI), X4, X4
	VFMADD231SS X4, X4, X0
	ADVANCE_BYTES(1)
	JMP         by1

done:
	VZEROUPPER
	MOVSS X0, ret+48(FP)
	RET

// ADD_2_ENTRIES looks up the two low bytes of AX, in the table at BX+at and the next, and shifts them out.
// One load brings eight bytes of a code, which leaves the load ports to the tables.
#define ADD_2_ENTRIES(at, first, second) \
	MOVBLZX AL, R8;                           \
	MOVBLZX AH, DX;                           \
	SHRQ    $16, AX;                          \
	VADDSS  at(BX)(R8*4), first, first;       \
	VADDSS  (at+1024)(BX)(DX*4), second, second

// func sumTablesAVX2(sums []float32, codes []byte, tables []Table)
TEXT ·sumTablesAVX2(SB), NOSPLIT, $0-72
	MOVQ sums_base+0(FP), DI
	MOVQ sums_len+8(FP), R9
	MOVQ codes_base+24(FP), SI
	MOVQ tables_base+48(FP), R10
	MOVQ tables_len+56(FP), R11

row:
	TESTQ  R9, R9
	JZ     done
	MOVQ   R10, BX
	MOVQ   R11, CX
	VXORPS X0, X0, X0
	VXORPS X1, X1, X1
	VXORPS X2, X2, X2
	VXORPS X3, X3, X3
	CMPQ   CX, $8
	JLT    by1

by8:
	MOVQ (SI), AX
	ADD_2_ENTRIES(0, X0, X1)
	ADD_2_ENTRIES(2048, X2, X3)
	ADD_2_ENTRIES(4096, X0, X1)
	ADD_2_ENTRIES(6144, X2, X3)
	ADDQ $8, SI
	ADDQ $8192, BX
	SUBQ $8, CX
	CMPQ CX, $8
	JGE  by8

by1:
	TESTQ   CX, CX
	JZ      store
	MOVBLZX (SI), AX
	VADDSS  (BX)(AX*4), X0, X0
	INCQ    SI
	ADDQ    $1024, BX
	DECQ    CX
	JMP     by1

store:
	VADDSS X1, X0, X0
	VADDSS X3, X2, X2
	VADDSS X2, X0, X0
	VMOVSS X0, (DI)
	ADDQ   $4, DI
	DECQ   R9
	JMP    row

done:
	RET

// func weighTablesAVX2(sum *Table, weights []float32, tables []Table)
// It fills 32 entries a turn. AX is their place in a table, in bytes.
TEXT ·weighTablesAVX2(SB), NOSPLIT, $0-56
	MOVQ sum+0(FP), DI
	XORQ AX, AX

entries:
	MOVQ weights_base+8(FP), SI
	MOVQ weights_len+16(FP), CX
	MOVQ tables_base+32(FP), BX
	CLEAR_SUMS

table:
	TESTQ        CX, CX
	JZ           store
	VBROADCASTSS (SI), Y4
	VFMADD231PS  (BX)(AX*1), Y4, Y0
	VFMADD231PS  32(BX)(AX*1), Y4, Y1
	VFMADD231PS  64(BX)(AX*1), Y4, Y2
	VFMADD231PS  96(BX)(AX*1), Y4, Y3
	ADDQ         $4, SI
	ADDQ         $1024, BX
	DECQ         CX
	JMP          table

store:
	VMOVUPS Y0, (DI)(AX*1)
	VMOVUPS Y1, 32(DI)(AX*1)
	VMOVUPS Y2, 64(DI)(AX*1)
	VMOVUPS Y3, 96(DI)(AX*1)
	ADDQ    $128, AX
	CMPQ    AX, $1024
	JLT     entries
	VZEROUPPER
	RET
