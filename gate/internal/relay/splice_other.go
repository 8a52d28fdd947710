//go:build !linux

package relay

import "errors"

func newPipe() (pipe, error) { return pipe{}, errors.ErrUnsupported }

func (*Stream) splice(*Stream, int64) (int64, error) { return 0, nil }
