package cli

import "context"

func (c *command) doctor(context.Context) error { return usagef("doctor is not supported yet") }
