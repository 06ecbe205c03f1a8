package service

// A Principal is whoever makes a request. The zero value is an agent of a
// sidesign that has no clients, and so trusts whoever can reach it.
type Principal struct {
	// IsClient says that the caller has proved to be the client called Name.
	IsClient bool
	Name     string

	// Token is what it proved that with. It is a secret.
	Token string
}

// Client returns the principal of a client that has presented token.
func Client(name, token string) Principal { return Principal{IsClient: true, Name: name, Token: token} }
