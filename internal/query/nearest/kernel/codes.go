package kernel

// Table gives a number for each value of one byte of a code.
type Table = [256]float32

func sumTablesPortable(sums []float32, codes []byte, tables []Table) {
	for row := range sums {
		code, rest := codes[row*len(tables):][:len(tables)], tables
		var s0, s1, s2, s3 float32
		for ; len(code) >= 4 && len(rest) >= 4; code, rest = code[4:], rest[4:] {
			s0, s1, s2, s3 = s0+rest[0][code[0]], s1+rest[1][code[1]], s2+rest[2][code[2]], s3+rest[3][code[3]]
		}
		for i, b := range code {
			s0 += rest[i][b]
		}
		sums[row] = (s0 + s1) + (s2 + s3)
	}
}

func weighTablesPortable(sum *Table, weights []float32, tables []Table) {
	*sum = Table{}
	for i, weight := range weights {
		table := &tables[i]
		for j := range sum {
			sum[j] += weight * table[j]
		}
	}
}

func dotBytesPortable(query []float32, code []byte) float32 {
	var s0, s1, s2, s3 float32
	for ; len(query) >= 4 && len(code) >= 4; query, code = query[4:], code[4:] {
		s0, s1 = s0+query[0]*float32(code[0]), s1+query[1]*float32(code[1])
		s2, s3 = s2+query[2]*float32(code[2]), s3+query[3]*float32(code[3])
	}
	for i, q := range query {
		s0 += q * float32(code[i])
	}
	return (s0 + s1) + (s2 + s3)
}

func squaredL2BytesPortable(query []float32, code []byte) float32 {
	var s0, s1 float32
	for ; len(query) >= 2 && len(code) >= 2; query, code = query[2:], code[2:] {
		d0, d1 := query[0]-float32(code[0]), query[1]-float32(code[1])
		s0, s1 = s0+d0*d0, s1+d1*d1
	}
	for i, q := range query {
		s0 += (q - float32(code[i])) * (q - float32(code[i]))
	}
	return s0 + s1
}

// SumTables scores len(sums) codes that lie end to end, and have a byte for each table. A code's score is the sum
// of the entries that its bytes pick.
func SumTables(sums []float32, codes []byte, tables []Table) {
	sumTables(sums, codes[:len(sums)*len(tables)], tables)
}

// WeighTables sets sum to the sum of the tables, each times its weight.
func WeighTables(sum *Table, weights []float32, tables []Table) {
	weighTables(sum, weights, tables[:len(weights)])
}

// DotBytes is the dot product of query and as many bytes, taken as numbers.
func DotBytes(query []float32, code []byte) float32 { return dotBytes(query, code[:len(query)]) }

// SquaredL2Bytes is the squared distance between query and as many bytes, taken as numbers.
func SquaredL2Bytes(query []float32, code []byte) float32 {
	return squaredL2Bytes(query, code[:len(query)])
}
