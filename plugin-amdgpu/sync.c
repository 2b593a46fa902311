/* SPDX-License-Identifier: Apache-2.0 */
#include "sync.h"

#include "copy.h"
#include "interop.h"

int stream_mark(struct offramp_stream *stream)
{
	int err = stream_check(stream);

	if (!err)
		err = copies_flush(stream);
	chain_mark(&stream->chain, err);
	return err;
}

int stream_wait_mark(struct offramp_stream *stream)
{
	int err = runtime_check();

	if (!err && !chain_wait_mark(&stream->chain))
		err = core->fail(-EIO, "a copy from host to device failed");
	return err;
}

/* Whether all work is in the chain. After a failure, which stays in the stream, no more will be. */
static bool stream_issue(struct offramp_stream *stream)
{
	int err = copies_issue(stream);

	if (!err)
		err = interop_issue(stream);
	return err != -EAGAIN;
}

static int stream_conclude(struct offramp_stream *stream)
{
	int err = stream_check(stream);

	copies_reset(stream);
	stream->error = 0;
	return err;
}

int stream_poll(struct offramp_stream *stream)
{
	bool issued;

	if (runtime_lost)
		return runtime_check();
	do
		issued = stream_issue(stream);
	while (stream_retire(stream) && !issued);
	return issued && chain_idle(&stream->chain) ? stream_conclude(stream) : -EAGAIN;
}

int stream_wait(struct offramp_stream *stream)
{
	if (runtime_lost)
		return runtime_check();
	while (!stream_issue(stream))
		stream_stall(stream);
	stream_drain(stream);
	return stream_conclude(stream);
}
