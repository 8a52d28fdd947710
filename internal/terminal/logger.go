package terminal

import (
	"bytes"
	"fmt"
	"io"

	"github.com/rs/zerolog"
)

// TopicField names the field that makes a message one row of a start-up banner.
const TopicField = "topic"

// topicWidth fits the longest topic.
const topicWidth = len("Listening")

// NewLogger returns a logger that writes each message to w as a line of JSON,
// or else as escaped text for people, with no fields.
func NewLogger(w io.Writer, json bool) zerolog.Logger {
	if json {
		return zerolog.New(w).With().Timestamp().Logger()
	}
	palette := Colors(w)
	return zerolog.New(zerolog.ConsoleWriter{
		Out: w, NoColor: true, PartsOrder: []string{}, FieldsExclude: []string{"file", TopicField},
		FormatExtra: func(event map[string]any, line *bytes.Buffer) error {
			prefix := palette.Paint(Dim, "hedgerow:")
			switch topic, isRow := event[TopicField].(string); {
			case isRow:
				prefix = palette.Paint(Bold, Pad(topic, topicWidth)) + " "
			case event[zerolog.LevelFieldName] == zerolog.LevelWarnValue:
				prefix = palette.Paint(Yellow, "hedgerow: warning:")
			case event[zerolog.LevelFieldName] == zerolog.LevelErrorValue:
				prefix = palette.Paint(Red, "hedgerow:")
			}
			_, err := fmt.Fprint(line, prefix, " ", EscapeLines(fmt.Sprint(event[zerolog.MessageFieldName])))
			return err
		},
	})
}
