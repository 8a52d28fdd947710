package segment

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"

	"github.com/klauspost/compress/zstd"
)

// Compress replaces a rotated file with a Zstandard one, or returns ErrBusy if
// it is still in use. The plain file goes last, so after a crash at any point
// it is still there, and compressing it again overwrites what was left behind.
func Compress(path string) error {
	in, err := openExclusive(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil // another process has done it
	}
	if err != nil {
		return err
	}
	defer in.Close()

	temp := path + zstdSuffix + tempSuffix
	_ = os.Remove(temp) // if it stays, creating it says why
	out, err := os.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	if info, err := in.Stat(); err == nil {
		CopyOwner(out, info)
	}
	if err = errors.Join(writeFrames(out, in), out.Sync(), out.Close()); err == nil {
		err = os.Rename(temp, path+zstdSuffix)
	}
	if err != nil {
		_ = os.Remove(temp)
		return err
	}
	return os.Remove(path)
}

// CopyOwner gives f the owner of another file, so that a log which root rotates
// or compresses stays its user's.
func CopyOwner(f *os.File, from fs.FileInfo) {
	if st, ok := from.Sys().(*syscall.Stat_t); ok {
		_ = f.Chown(int(st.Uid), int(st.Gid)) // only root may
	}
}

// writeFrames writes one frame for each block of whole lines, and then their
// index. zstd(1) reads the result as any other file.
func writeFrames(out io.Writer, in io.Reader) error {
	enc, err := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(BlockSize))
	if err != nil {
		return err
	}
	var (
		buf    = make([]byte, BlockSize)
		held   int
		packed []byte
		frames []frame
	)
	for {
		n, err := io.ReadFull(in, buf[held:])
		if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
			return err
		}
		block := buf[:held+n]
		if len(block) == 0 {
			return writeIndex(out, frames)
		}
		if i := bytes.LastIndexByte(block, '\n'); i >= 0 && len(block) == len(buf) {
			block = block[:i+1]
		}
		packed = enc.EncodeAll(block, packed[:0])
		if _, err := out.Write(packed); err != nil {
			return err
		}
		frames = append(frames, frame{uint32(len(packed)), uint32(len(block)), Span{firstTime(block), lastTimeBefore(block, len(block))}})
		held = copy(buf, buf[len(block):held+n])
	}
}

// A compressed file ends in a skippable frame (RFC 8878, section 3.1.2) that
// lists the frames before it, so that a reader can start at any of them:
//
//	skippableMagic, length, frame..., number of frames, indexMagic
const (
	skippableMagic = 0x184D2A58
	indexMagic     = 0x31776768 // "hgw1"
	frameEntrySize = 24
	indexEdge      = 8 // the two words before the entries, and the two after
)

type frame struct {
	Packed, Plain uint32 // sizes
	Span          Span
}

func writeIndex(out io.Writer, frames []frame) error {
	n := uint32(len(frames))
	for _, part := range []any{[]uint32{skippableMagic, n*frameEntrySize + indexEdge}, frames, []uint32{n, indexMagic}} {
		if err := binary.Write(out, binary.LittleEndian, part); err != nil {
			return err
		}
	}
	return nil
}

// readIndex reports false unless the file ends in an index that accounts for
// all of it.
func readIndex(r io.ReaderAt, size int64) ([]frame, bool) {
	var tail [2]uint32
	if binary.Read(io.NewSectionReader(r, size-indexEdge, indexEdge), binary.LittleEndian, &tail) != nil || tail[1] != indexMagic {
		return nil, false
	}
	length := int64(tail[0]) * frameEntrySize
	start := size - indexEdge - length
	if start < indexEdge {
		return nil, false
	}
	frames := make([]frame, tail[0])
	if binary.Read(io.NewSectionReader(r, start, length), binary.LittleEndian, frames) != nil {
		return nil, false
	}
	packed := int64(0)
	for _, f := range frames {
		if f.Plain > BlockSize || f.Packed > 2*BlockSize {
			return nil, false
		}
		packed += int64(f.Packed)
	}
	return frames, packed == start-indexEdge
}
