package gate

import (
	"github.com/hedgerow-dns/hedgerow/gate/internal/inspect"
	"github.com/hedgerow-dns/hedgerow/gate/internal/relay"
)

// copyBody passes on exactly one HTTP body.
func copyBody(dst, src *relay.Stream, body inspect.Body) error {
	switch body {
	case inspect.UntilClose:
		return copyAll(dst, src)
	case inspect.Chunked:
		return (&chunker{dst: dst, src: src}).copy()
	default:
		return src.Copy(dst, int64(body))
	}
}

// A chunker passes on a chunked body. It rewrites the framing, so that the
// receiver finds the end where the gate did.
type chunker struct {
	dst, src *relay.Stream
	out      []byte // gathers small chunks into one write, until src has to wait
}

func (c *chunker) copy() error {
	for {
		var chunk inspect.Chunk
		if err := c.skip(chunk.Parse); err != nil {
			return err
		}
		c.out = chunk.AppendLine(c.out)
		if chunk.Size == 0 {
			return c.copyTrailer()
		}
		if err := c.copyData(chunk.Size); err != nil {
			return err
		}
		if err := c.skip(inspect.ParseChunkEnd); err != nil {
			return err
		}
		c.out = append(c.out, "\r\n"...)
	}
}

func (c *chunker) copyData(size int64) error {
	if data := c.src.Buffered(); size <= int64(len(data)) {
		c.out = append(c.out, data[:size]...)
		c.src.Discard(int(size))
		return nil
	}
	if err := c.flush(); err != nil {
		return err
	}
	return c.src.Copy(c.dst, size)
}

func (c *chunker) copyTrailer() error {
	var trailer inspect.Trailer
	if err := c.skip(trailer.Parse); err != nil {
		return err
	}
	c.out = append(c.out, trailer.Bytes()...)
	return c.flush()
}

// skip parses and discards a piece of framing.
func (c *chunker) skip(parse func([]byte) (int, error)) error {
	n, err := parse(c.src.Buffered())
	if n == 0 && err == nil {
		if err = c.flush(); err == nil {
			n, err = c.src.Parse(parse)
		}
	}
	c.src.Discard(n)
	return err
}

func (c *chunker) flush() error {
	_, err := c.dst.Write(c.out)
	c.out = nil
	return err
}
