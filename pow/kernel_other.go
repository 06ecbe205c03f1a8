//go:build !amd64 || purego

package pow

func bestKernel() kernel { return hashPortable }
