package chain

import (
	"errors"
	"fmt"
	"net/http"
	"time"
)

const (
	// OwnHeaderPrefix starts the name of each header that only sidesign may set.
	OwnHeaderPrefix = "Sidesign-"

	// SourceHeader marks a reply that did not come from a service just now.
	SourceHeader = OwnHeaderPrefix + "Source"

	// ReceiptHeader has the result of checking a calibration's receipt.
	ReceiptHeader = OwnHeaderPrefix + "Receipt"

	// ReceiptFaultHeader names the check that a receipt failed.
	ReceiptFaultHeader = ReceiptHeader + "-Fault"
	// StagedHeader marks a failure that a test has asked a stand-in for. It counts only from loopback.
	StagedHeader = "Sandbox-Fault"
	// WarningHeader names something that was sent, though it should perhaps not have been.
	WarningHeader = OwnHeaderPrefix + "Warning"
)

const (
	codeUnreachable = "SIDESIGN_UPSTREAM_UNREACHABLE"
	codeInterrupted = "SIDESIGN_UPSTREAM_INTERRUPTED"
	codeTimeout     = "SIDESIGN_UPSTREAM_TIMEOUT"
)

// CodeUnverified is the code of a withheld verdict.
const CodeUnverified = "SIDESIGN_UNVERIFIED_VERDICT"

// An Error is a failure that sidesign itself reports to an agent. Its status and
// code are part of the product's interface. Message says what happened and what
// to do, and never holds a key, a token, a body or a query.
type Error struct {
	Status     int
	Code       string
	Message    string
	Retryable  bool
	RetryAfter time.Duration
	Details    []Detail

	// Fault is the same for an operator, without the advice to the agent. It may be empty.
	Fault Fault
	// Reason is the cause without the advice. It stands for the message in the status and the audit file.
	Reason string

	// Local says that the fault is on this machine, though the code names the service.
	Local bool
	// Unaudited says that the audit file holds back the call or its verdict. [UnauditedHeader] tells a relay so.
	Unaudited bool
}

// A Detail says what is wrong with one top-level field of a request.
type Detail struct {
	Path    string `json:"path"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// MayHaveRun reports whether the request may have reached a service's handler.
func (e *Error) MayHaveRun() bool { return e.Code == codeInterrupted || e.Code == codeTimeout }

// ErrorFrom returns the Error in err's chain. Any other error is taken to have
// interrupted a request with the given method, which is the safe assumption.
func ErrorFrom(err error, method string) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return Interrupted(method, err.Error())
}

// NewError returns an error whose message is the cause, and then any advice to the agent.
func NewError(status int, code, cause, advice string) *Error {
	return &Error{Status: status, Code: code, Message: Fault{Cause: cause, Advice: advice}.Error(), Reason: cause}
}

// BadRequest is for a request that cannot be forwarded as it stands.
func BadRequest(cause, advice string) *Error {
	return NewError(http.StatusBadRequest, "SIDESIGN_BAD_REQUEST", cause, advice)
}

// Unauthenticated is for a request without a valid client token.
func Unauthenticated(cause, advice string) *Error {
	return NewError(http.StatusUnauthorized, "SIDESIGN_UNAUTHENTICATED", cause, advice)
}

// Forbidden is for a host, origin or route that the settings do not allow.
func Forbidden(cause, advice string) *Error {
	return NewError(http.StatusForbidden, "SIDESIGN_FORBIDDEN", cause, advice)
}

// TooLarge is for a body over the limit. It has the services' own code.
func TooLarge(limit int) *Error {
	cause := fmt.Sprintf("the request body is over %d bytes, which is all that this route accepts", limit)
	return NewError(http.StatusRequestEntityTooLarge, "BODY_TOO_LARGE", cause, "send less")
}

// RateLimited is for a spent quota. It has the services' own code.
func RateLimited(cause string, wait time.Duration) *Error {
	return NewError(http.StatusTooManyRequests, "RATE_LIMITED", cause, "try again after Retry-After").after(wait)
}

// NotReady is for a request that needs a key which is not usable yet.
func NotReady(cause, advice string, wait time.Duration) *Error {
	return NewError(http.StatusServiceUnavailable, "SIDESIGN_NOT_READY", cause, advice).after(wait)
}

// Overloaded is for a request or connection beyond a limit.
func Overloaded(cause, advice string) *Error {
	return NewError(http.StatusServiceUnavailable, "SIDESIGN_OVERLOADED", cause, advice).after(time.Second)
}

// after marks the error as one to retry after a wait.
func (e *Error) after(wait time.Duration) *Error {
	e.Retryable, e.RetryAfter = true, max(wait, time.Second)
	return e
}

// UnverifiedVerdict is for a calibration that has run, and whose verdict is not proven.
func UnverifiedVerdict(cause, advice string) *Error {
	return NewError(http.StatusBadGateway, CodeUnverified, cause, advice)
}

// Unreachable is for a request of which nothing was sent.
func Unreachable(cause string) *Error {
	e := NewError(http.StatusBadGateway, codeUnreachable, cause, "nothing was sent, so it is safe to try again")
	e.Retryable, e.Fault = true, Fault{Kind: NoConnection, Cause: cause}
	return e
}

// Interrupted is for a request that was sent but got no usable reply.
func Interrupted(method, cause string) *Error {
	return unanswered(http.StatusBadGateway, codeInterrupted, method, cause)
}

// Timeout is for a request that was sent but got no reply in time.
func Timeout(method, cause string) *Error {
	return unanswered(http.StatusGatewayTimeout, codeTimeout, method, cause)
}

func unanswered(status int, code, method, cause string) *Error {
	advice := "the request may have run, so repeat it only if twice does no harm"
	if Repeatable(method) {
		advice = "try again"
	}
	e := NewError(status, code, cause, advice)
	e.Retryable, e.Fault = Repeatable(method), Fault{Cause: cause}
	return e
}

// Repeatable reports whether a request that may have run can be sent again.
func Repeatable(method string) bool { return method == http.MethodGet || method == http.MethodHead }
