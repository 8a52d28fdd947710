package firewall

import (
	"context"
	"fmt"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/hedgerow-dns/hedgerow/internal/boundary/nft"
	"github.com/hedgerow-dns/hedgerow/internal/client"
)

// Firewall is an installed table, and the sockets that watch it.
type Firewall struct {
	config           Config
	writer, owner    writer // of Table and of lockedTable
	locked           bool
	changes, packets *os.File

	restores, refused atomic.Uint64
}

// Install puts the table in force, in place of any earlier one. Call Run next.
func Install(config Config) (_ *Firewall, err error) {
	f := &Firewall{config: config}
	defer func() {
		if err != nil {
			f.close()
		}
	}()
	// Both are opened first, so that no change and no packet is missed.
	if f.changes, err = nft.Subscribe(unix.NFNLGRP_NFTABLES); err != nil {
		return nil, explain(err)
	}
	if f.packets, err = nft.OpenLog(); err != nil {
		return nil, err
	}
	if err := f.writer.replace(config.Interfaces); err != nil {
		return nil, fmt.Errorf("installing the table inet %s: %w", Table, err)
	}
	if f.locked, err = f.owner.lock(config.Interfaces); err != nil {
		return nil, err
	}
	if err := forgetQueries(config.Interfaces, false); err != nil {
		return nil, err
	}
	return f, nil
}

// Run keeps the table as it was installed and reports what it refuses, until
// ctx ends. The table stays.
func (f *Firewall) Run(ctx context.Context) error {
	defer f.close()
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return f.watchTable(ctx) })
	group.Go(func() error { return f.watchPorts(ctx) })
	group.Go(func() error {
		return nft.ReadLog(ctx, f.packets, func(r client.Refusal, count int) {
			f.refused.Add(uint64(count))
			f.config.OnRefusal(r, count)
		})
	})
	return group.Wait()
}

// Stats may be called at any time.
func (f *Firewall) Stats() Stats {
	return Stats{Restores: f.restores.Load(), Refused: f.refused.Load()}
}

func (f *Firewall) close() {
	f.writer.close()
	f.owner.close()
	f.changes.Close()
	f.packets.Close()
}
