// Gen writes the vector kernels of package pow. Run it with
//
//	go generate ./pow
//
// It is a module of its own so that the product does not depend on avo.
package main

import "github.com/mmcloughlin/avo/build"

func main() {
	build.ConstraintExpr("amd64,!purego")
	k := roundConstants()
	kernel("headsAVX2", avx2{}, k)
	kernel("headsAVX512", avx512{}, k)
	build.Generate()
}
