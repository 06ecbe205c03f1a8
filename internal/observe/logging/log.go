// Package logging makes the process's log, which never holds up a request.
package logging

import (
	"cmp"
	"os"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
)

// New returns a log that writes to q, which leads to standard error. It builds its
// own core, because zap's production preset samples lines under load.
func New(q *Queue, level, format string) *zap.Logger {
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

	q.mu.Lock()
	defer q.mu.Unlock()
	q.report = func(dropped int) []byte { // A gap is reported at every level.
		entry := zapcore.Entry{
			Level: zap.WarnLevel, Time: time.Now(), Message: "dropped log lines that standard error did not take",
		}
		line, _ := encoder.EncodeEntry(entry, []zap.Field{zap.Int("lines", dropped)}) // A number always encodes.
		return line.Bytes()
	}
	return zap.New(zapcore.NewCore(encoder, zapcore.AddSync(q), threshold))
}
