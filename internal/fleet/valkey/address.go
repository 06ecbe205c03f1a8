package valkey

import (
	"errors"
	"strings"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/redis/go-redis/v9/maintnotifications"

	"sidesign/internal/net/upstream"
)

// An Address says where the server is, and how to log in to it.
type Address struct{ options *redis.Options }

// ParseURL reads a redis:// or valkey:// URL. Its error never quotes the URL, which can hold a password.
func ParseURL(url string) (*Address, error) {
	switch scheme, rest, _ := strings.Cut(url, "://"); strings.ToLower(scheme) {
	case "valkey":
		url = "redis://" + rest
	case "valkeys":
		url = "rediss://" + rest
	}
	withoutOptions, _, _ := strings.Cut(url, "?")
	if _, err := redis.ParseURL(withoutOptions); err != nil {
		return nil, errors.New("must look like redis://:PASSWORD@HOST:PORT/NUMBER, or valkey://…, " +
			"or rediss://… or valkeys://… for TLS, with the password percent-encoded")
	}
	options, err := redis.ParseURL(url)
	if err != nil {
		return nil, errors.New("has an option after its ? that go-redis does not know, or a bad value for one; " +
			"a ? in the password must be written %3F")
	}
	return &Address{options}, nil
}

func (a *Address) clientOptions() *redis.Options {
	opts := new(*a.options)
	if opts.TLSConfig != nil {
		upstream.UseFallbackRoots()
	}
	opts.MaxRetries = -1       // A command whose reply was lost would run twice.
	opts.PipelinePoolSize = -1 // Pipelines would get a second pool, which nothing keeps warm.
	opts.DialerRetries = 1
	opts.DialTimeout = operationTimeout
	opts.ContextTimeoutEnabled = true
	opts.DisableIdentity = true
	opts.MaintNotificationsConfig = &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
	logging.Disable() // It writes plain lines to standard error, about failures that the Store logs itself.
	return opts
}
