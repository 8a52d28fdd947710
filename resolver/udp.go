package resolver

import (
	"context"
	"net"
	"time"

	"github.com/hedgerow-dns/hedgerow/resolver/internal/datagram"
)

func (r *Resolver) serveUDP(ctx context.Context, socket *net.UDPConn, gate Gate) error {
	defer socket.Close()
	if err := datagram.TrackSource(socket); err != nil {
		return err
	}
	conn := datagram.NewConn(socket)
	from := &origin{gate: gate, deliver: func(b *batch, requests []*request) {
		b.messages = b.messages[:0]
		for _, req := range requests {
			b.messages = append(b.messages, datagram.Message{Data: req.reply, Route: req.route})
		}
		if failed, _ := b.writer.Write(conn, b.messages); failed > 0 {
			r.counters.unsent.Add(uint64(failed))
		}
	}}
	defer from.waiting.Wait()
	defer context.AfterFunc(ctx, func() { _ = socket.SetReadDeadline(time.Now()) })()

	reader := datagram.NewReader(batchSize, maxQuery)
	for {
		messages, err := reader.Read(conn)
		if err != nil {
			if ctx.Err() != nil {
				return nil
			}
			return err
		}
		b := r.begin()
		for i := range messages {
			b.accept(from, &messages[i].Route, messages[i].Data)
		}
		b.finish()
	}
}
