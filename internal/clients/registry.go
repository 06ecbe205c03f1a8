package clients

import (
	"context"
	"errors"
	"sync/atomic"

	"sidesign/internal/service"
)

// A Registry holds the clients file in force, which a reload can replace at any
// time. It is safe for concurrent use. The zero value admits nobody.
type Registry struct {
	file atomic.Pointer[File]
}

// Use puts f in force.
func (r *Registry) Use(f *File) { r.file.Store(f) }

// File returns the file in force. Before the first [Registry.Use] that is an empty one.
func (r *Registry) File() *File {
	if f := r.file.Load(); f != nil {
		return f
	}
	return new(File)
}

// Authenticate returns the client that a credential belongs to.
func (r *Registry) Authenticate(_ context.Context, credential service.Credential) (service.Principal, error) {
	name, ok := r.File().Lookup(credential.Token)
	if !ok {
		return service.Principal{}, errors.New("unknown token")
	}
	return service.Principal{IsClient: true, Name: name, Rules: r.File().Rules(name), Credential: credential}, nil
}
