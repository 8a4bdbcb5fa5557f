// Package pb holds the protobuf messages of vector indices.
package pb

//go:generate sh -c "protoc --plugin=protoc-gen-go=$(go tool -n protoc-gen-go) --go_out=. --go_opt=paths=source_relative *.proto && sed -i.bak /^..[[:space:]]*protoc[[:space:]]/d *.pb.go && rm *.bak"
