package audit

import (
	"bytes"
	"cmp"
	"errors"
	"io"
)

// FollowPipe visits the records in r that the filter picks, each as soon as its
// line has come, until r ends or a callback fails. Unlike a scan of standard
// input, it keeps no copy. idle is called before each wait for more. visit may
// keep what the visitor of a [Reader] may.
func FollowPipe(r io.Reader, filter Filter, visit func(*Record) error, idle func(Result) error) error {
	var (
		c      chunk
		result = Result{Found: true}
		buf    = make([]byte, 2*MaxLine)
		held   int // bytes of an unfinished line
	)
	for {
		n, readErr := r.Read(buf[held:])
		data := buf[:held+n]
		end := len(data)
		if readErr == nil {
			end = bytes.LastIndexByte(data, '\n') + 1
		}
		c.parse(data[:end], 0, &filter)
		result.Torn, result.Lines = result.Torn+len(c.torn), result.Lines+c.lines
		err := c.each(visit)
		if err == nil {
			err = idle(result)
		}
		err = cmp.Or(err, readErr)
		if errors.Is(err, Stop) || errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		held = min(copy(buf, data[end:]), MaxLine) // a longer line is torn anyway, so the rest is dropped
	}
}
