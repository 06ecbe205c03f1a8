package valkey

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"strings"

	"github.com/redis/go-redis/v9"
)

// checkSource uses each command that replicas use, and leaves nothing behind.
const checkSource = `
redis.call("PING")
redis.call("SET", KEYS[1], "1", "PX", 1000)
redis.call("GETRANGE", KEYS[1], 0, 0)
redis.call("DEL", KEYS[1])
redis.call("HSET", KEYS[1], "n", 1)
redis.call("EXPIRE", KEYS[1], 1)
redis.call("HINCRBY", KEYS[1], "n", 1)
redis.call("HGET", KEYS[1], "n")
redis.call("HGETALL", KEYS[1])
redis.call("TTL", KEYS[1])
return redis.call("DEL", KEYS[1])`

// Check connects once to the server at an address, and tries all that replicas ask of it.
// The error has the cause and the way out, and never the password.
func Check(ctx context.Context, address *Address) error {
	opts := address.clientOptions()
	client := redis.NewClient(opts)
	defer client.Close()
	script, keys := redis.NewScript(checkSource), []string{"sidesign:check", "sidesign:check:charges"} // Two, which a cluster refuses.
	err := script.Eval(ctx, client, keys).Err()
	if err == nil {
		err = script.EvalSha(ctx, client, keys).Err()
	}
	if err != nil {
		return fmt.Errorf("%s; %s", reason(err), remedy(err))
	}
	return nil
}

func remedy(err error) string {
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, refused := errors.AsType[redis.Error](err)
	switch {
	case untrusted:
		return "use the host name in the server's certificate, and have the system trust its CA (on Linux, " +
			"SSL_CERT_FILE can name it)"
	case redis.HasErrorPrefix(err, "WRONGPASS"), redis.HasErrorPrefix(err, "NOAUTH"):
		return "check the user and password in SIDESIGN_REDIS_URL"
	case redis.HasErrorPrefix(err, "CROSSSLOT"), redis.HasErrorPrefix(err, "CLUSTERDOWN"), redis.HasErrorPrefix(err, "MOVED"),
		strings.Contains(err.Error(), "cluster mode"):
		return "the server is in cluster mode, which sidesign cannot share; name a single primary, with cluster-enabled no"
	case refused:
		return "the server must be a single primary with free memory, and the user needs the ACL in docs/quota.md"
	}
	return "check that the server runs, and the host, port and scheme in SIDESIGN_REDIS_URL (rediss:// or valkeys:// for TLS)"
}

// reason returns err's text. Redis quotes the arguments of a command that it does
// not know, and AUTH's is the password, so those are cut off.
func reason(err error) string {
	text, _, _ := strings.Cut(err.Error(), ", with args")
	return text
}
