// Package bridge carries one agent's conversation: it takes messages from a
// channel, runs them one at a time on a host, and delivers the replies.
//
// A message is one record on disk, and each step replaces it atomically:
//
//	queued    before the channel hears that we have it
//	started   before the host sees it; after a crash it is run once more
//	answered  before the reply is sent; it never runs again
//	sent      only its name is kept, to recognise a redelivery
//
// A turn is live. What the agent writes before a tool call is stored and sent as
// it comes, the answer can be shown while it is written, and a further message
// can steer the turn. Such a message keeps its own record until the turn is
// answered, and goes with it if the turn has to run again.
//
// A Bridge serves a channel alone, or is fed by a program that routes between
// many, through Route and Store. An idle one has no goroutine but the caller
// of Run, no timer and no open file.
//
// Notices about waiting, previews, progress and questions are not stored, so a
// crash can leave a progress message in the chat, or show early text again. At
// least the last 512 messages are remembered after sending. A clean shutdown goes
// on sending for 3 s, and the rest goes out at the next Run.
//
// # What the model is given
//
// The parts of an album or a split paste are one turn, 1.5 s after the last. Other
// people's words are quoted under "[In reply to NAME]" or "[Forwarded from NAME]".
// "[From NAME, user ID]" comes first where several people are allowed, and "[From
// the agent NAME]" before another agent's text. Files are saved in inbox/DATE/,
// and the model sees a picture at up to 1800 px a side.
//
// # What is a command
//
// A path, a caption, a forward, an edit, a scheduled prompt and a later part of a
// paste are never commands, except that /stop and /interrupt are obeyed within a
// paste, and any command alone after a pause. Of several lines, only /queue,
// /compact, the CLI's commands and those of [Bridge.Commands] take more than the
// first as their argument. For a restricted Claude agent, @file in a skill's
// arguments is escaped, or the CLI would attach it without asking.
//
// /help and [Bridge.Menu] show the commands that the CLI last listed, and so wake
// no agent. It is asked again after /help, for an unknown command, and after a
// turn at most once an hour.
//
// # Answers and questions
//
// The answer is what the model wrote after its last tool call. A picture that it
// links to is sent too: any file with full access, else one in the agent's own
// folders. The result of a background task goes to the chat that asked for it, or
// to the home chat if that cannot be told.
//
// Questions come one at a time, and another agent or a schedule never answers one.
// What is allowed for a conversation is kept under .hermit, never in a CLI's
// settings, and widens no role but the restricted one.
package bridge
