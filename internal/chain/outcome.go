package chain

// An Outcome is what the steps have learned of one request. Each step writes its own
// part. The log, the status, the audit file and the tools only read it.
type Outcome struct {
	// The screen's part. Domain and Tool are a call's, cut short, and left out if it found something in them.
	Domain, Tool    string
	HoldsCredential bool // as a calibration can while the screen is off

	// Nonce is that of the request's latest signature.
	Nonce string

	// The receipt check's part. Verdict is empty if it was withheld.
	Verdict, ReceiptID string
	Receipt            string // the result of the check
	ReceiptFault       string // the check that failed, if one did
	Steering           string // the advice that a verified receipt signs
	IsWithheld         bool   // by this sidesign or by its signer
	WithheldReply      []byte // the service's content, if this sidesign has put an error in its place

	// Result says what a reply came to, beyond its status and verdict, as in "hit, exact".
	Result string
	// NotPaired is the service's reason why a fix has made no lesson.
	NotPaired string

	// The guard's part. Decision is what its caller was told, and Would is what a rule that only observes has found.
	Decision, Would string
	Rule            string // the one that fits, as FILE:LINE
	Cause           string // why the call was stopped, or would have been; it holds no value
	Directive       string // the policy's, after a BLOCK; the screen has masked it
	// ForCheck marks a calibration or a recall that the guard has made for a check, which has an Outcome of its own.
	ForCheck bool

	// Reason says in a word or two why the request or its tool call was refused. It holds no value.
	Reason string

	// IsAudited says that the audit file has this calibration's records already.
	IsAudited bool
}

// IsUnproven reports whether a verdict was withheld, or was passed on though its receipt is invalid.
func (o *Outcome) IsUnproven() bool { return o.IsWithheld || o.Receipt == "invalid" }
