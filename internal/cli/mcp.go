package cli

import "context"

func (c *command) mcp(context.Context) error { return usagef("mcp is not supported yet") }
