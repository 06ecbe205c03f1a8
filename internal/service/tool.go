package service

// A Tool is one of a service's calls, as offered to a model over MCP.
type Tool struct{}
