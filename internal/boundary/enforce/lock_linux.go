package enforce

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/google/nftables"
	"github.com/mdlayher/netlink"
	"golang.org/x/sys/unix"
)

// lockedTable is a copy of [Table] that belongs to this process. The kernel lets
// no other program change it, passes over it in a flush, and removes it when the
// process ends. So the copy holds while Table is restored, and Table holds after
// the process.
//
// One table could do both with the persist flag. But that needs Linux 6.9, and a
// saved ruleset would then load a table that vanishes as soon as nft exits.
const lockedTable = Table + "_locked"

// lock installs the copy, which lasts until w is closed. It reports false for a
// kernel that has no owned tables, as before Linux 5.12.
func (w *writer) lock(interfaces Interfaces) (locked bool, err error) {
	if err := w.open(); err != nil {
		return false, err
	}
	table := &nftables.Table{Name: lockedTable, Family: nftables.TableFamilyINet}
	queueRemoval(w.conn, table) // a saved ruleset may have brought one back, with no owner
	if err = w.conn.Flush(); err == nil {
		err = w.addOwned(table)
		if errors.Is(err, unix.EINVAL) || errors.Is(err, unix.EOPNOTSUPP) {
			return false, nil
		}
	}
	if err == nil {
		err = w.fill(table, interfaces)
	}
	if err != nil {
		return false, fmt.Errorf("installing the table inet %s: %w", lockedTable, err)
	}
	return true, nil
}

// addOwned goes round the library, which gives every table the flags 0.
func (w *writer) addOwned(table *nftables.Table) error {
	const owner = 2 // NFT_TABLE_F_OWNER
	attributes, err := netlink.MarshalAttributes([]netlink.Attribute{
		{Type: unix.NFTA_TABLE_NAME, Data: []byte(table.Name + "\x00")},
		{Type: unix.NFTA_TABLE_FLAGS, Data: binary.BigEndian.AppendUint32(nil, owner)},
	})
	if err != nil {
		return err
	}
	batch := []byte{unix.AF_UNSPEC, unix.NFNETLINK_V0, 0, unix.NFNL_SUBSYS_NFTABLES}
	create := netlink.Header{
		Type:  unix.NFNL_SUBSYS_NFTABLES<<8 | unix.NFT_MSG_NEWTABLE,
		Flags: netlink.Request | netlink.Acknowledge | netlink.Create | netlink.Excl,
	}
	if _, err := w.socket.SendMessages([]netlink.Message{
		{Header: netlink.Header{Type: unix.NFNL_MSG_BATCH_BEGIN, Flags: netlink.Request}, Data: batch},
		{Header: create, Data: append([]byte{byte(table.Family), unix.NFNETLINK_V0, 0, 0}, attributes...)},
		{Header: netlink.Header{Type: unix.NFNL_MSG_BATCH_END, Flags: netlink.Request}, Data: batch},
	}); err != nil {
		return err
	}
	_, err = w.socket.Receive()
	return err
}
