//go:build !purego

#include "textflag.h"

// SPREAD fills X with the low byte of AX.
#define SPREAD(X) \
	MOVQ      AX, X; \
	PUNPCKLBW X, X;  \
	PUNPCKLBW X, X;  \
	PSHUFL    $0, X, X

// func skipToPair(firsts, lasts string, first, last byte) int
TEXT ·skipToPair(SB), NOSPLIT, $0-48
	MOVQ    firsts_base+0(FP), SI
	MOVQ    lasts_base+16(FP), DI
	MOVQ    lasts_len+24(FP), CX
	MOVBQZX first+32(FP), AX
	SPREAD(X0)
	MOVBQZX last+33(FP), AX
	SPREAD(X1)
	ANDQ    $-16, CX
	XORQ    BX, BX
	JMP     test

block:
	MOVOU    (SI)(BX*1), X2
	MOVOU    (DI)(BX*1), X3
	PCMPEQB  X0, X2
	PCMPEQB  X1, X3
	PAND     X3, X2
	PMOVMSKB X2, AX
	TESTL    AX, AX
	JNZ      found
	ADDQ     $16, BX

test:
	CMPQ BX, CX
	JLT  block
	MOVQ BX, ret+40(FP)
	RET

found:
	BSFL AX, AX
	ADDQ AX, BX
	MOVQ BX, ret+40(FP)
	RET
