package app

import (
	"cmp"

	"sidesign/config"
	"sidesign/internal/app/setup"
	"sidesign/internal/guard"
	"sidesign/internal/guard/journal"
	"sidesign/internal/screen"
)

// LoadScreen returns the screen with the operator's patterns, for a command that needs no more of an App.
func (s Settings) LoadScreen() (*screen.Screen, error) {
	inputs := setup.NewInputs(s.Plan, nil, s.Log)
	return inputs.Screen, inputs.LoadPatterns()
}

// LocalGuard returns a guard for the cases that a rule decides by itself. It makes no key, and can send nothing.
func LocalGuard(s Settings) (_ *guard.Guard, err error) {
	opts := s.guardOptions()
	if opts.Screen, err = s.LoadScreen(); err != nil {
		return nil, err
	}
	return guard.New(opts), nil
}

// JournalDir returns the directory of the journal, or "" if there is none. A sandbox has its own.
func (s Settings) JournalDir() string {
	if s.Mode == config.Sandbox || s.SidecarIsSandbox {
		return journal.SandboxDir()
	}
	return s.StateDir
}

// guardOptions returns those of a guard's options that follow from the settings alone.
func (s Settings) guardOptions() guard.Options {
	opts := guard.Options{Log: s.Log}
	if s.KeepsJournal && s.JournalDir() != "" {
		opts.Journal = journal.In(s.JournalDir())
	}
	if judge := cmp.Or(s.Signer, s.Achromat); judge != nil && s.Mode != config.Sandbox {
		opts.Service = judge.Host
	}
	return opts
}
