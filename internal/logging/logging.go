// Package logging makes the process's log, on standard error.
package logging

import (
	"cmp"
	"os"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

// New builds its own core, because zap's production preset samples, and
// would drop audit lines under load.
func New(level, format string) *zap.Logger {
	threshold, _ := zapcore.ParseLevel(cmp.Or(level, "info")) // A bad level has been reported, and gives info.
	fields := zapcore.EncoderConfig{
		TimeKey: "time", LevelKey: "level", MessageKey: "msg",
		EncodeTime:     zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:    zapcore.LowercaseLevelEncoder,
		EncodeDuration: zapcore.SecondsDurationEncoder,
	}
	encoder := zapcore.NewJSONEncoder(fields)
	if format == "console" || format == "" && term.IsTerminal(int(os.Stderr.Fd())) {
		fields.EncodeTime = zapcore.TimeEncoderOfLayout("15:04:05.000")
		fields.EncodeLevel = zapcore.CapitalLevelEncoder
		fields.EncodeDuration = zapcore.StringDurationEncoder
		fields.ConsoleSeparator = " "
		encoder = zapcore.NewConsoleEncoder(fields)
	}
	return zap.New(zapcore.NewCore(encoder, os.Stderr, threshold))
}
