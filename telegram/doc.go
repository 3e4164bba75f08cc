// Package telegram makes a Telegram bot a [hermit.Channel].
//
// A [Bot] acknowledges a message only once its caller has stored it, turns
// Markdown into messages that Telegram accepts, and keeps within the sending
// limits. Who may talk to it is for its caller to decide.
//
// It is tested against package telegramtest, and has never met Telegram's servers.
//
// # Receiving
//
// After a crash an update may come again, with the same Message.ID. Telegram
// keeps a message for 24 hours and a tap for 150 seconds.
//
// Formatting arrives as Markdown, with ||spoiler|| and <u>underline</u>; nothing
// that was typed is escaped. A sticker, location, contact or poll becomes a short
// text, and an unknown kind a note that it cannot be read. Service messages and
// commands for other bots are dropped. From.ID is empty for a bot, a channel or an
// anonymous administrator. A text of 2,000 characters or more is Partial, since
// clients cut a long paste anywhere from there on. A first reaction arrives as an
// edit that changes nothing.
//
// # Sending
//
// A Bot keeps to these rates, on a self-hosted server too:
//
//	a chat             3 messages and edits in 3 s
//	drafts and typing  20 in 5 s and 40 in 30 s, in each chat
//	a group            20 a minute, of which 5 may be progress
//	the bot            under 30 a second
//
// A 429 holds up only its chat. A 403 or an unknown chat is
// [hermit.ErrUndeliverable], a deleted topic [hermit.ErrTopicGone], and a moved
// group a [*hermit.MovedError]. After any other failure, add the number of pieces
// in Sent to Reply.Skip and send again. A piece shows twice if the connection
// dropped after Telegram took it.
//
// A draft fades after 30 s unless it is renewed. In a group, or on a server
// without drafts, [Bot.Draft] returns [errors.ErrUnsupported]. Call it with no
// text after the last Send: Telegram Desktop replaces a draft only by a message
// that begins with the same character.
//
// A PNG, JPEG or WebP of up to 10 MB goes as a photo if Telegram takes its shape,
// and any other file of up to 50 MB as a document.
//
// # Formatting
//
// Text is read more warily than CommonMark: a mark that may be part of what was
// said stays. So 3*4*5, __init__.py, **/*.go and C:\Users\ines\.ssh need no
// backticks. Where both readings are likely, *test* and _id_ are italics, __word__
// is text, and dir\*.txt has an escape.
//
// Headings become bold, tables columns in a fixed-width font, and a link to a path
// or to localhost "text (target)". A name such as main.py or docs.rs becomes code,
// or Telegram would link it as a site. HTML shows as written, and control
// characters are removed. A message whose markup is refused goes again as plain
// text.
//
// A long text is cut between blocks if possible, else between lines, sentences or
// words. One of over five messages or 64 kB goes as its first message and
// answer.md. With a fenced block of over 4 kB, such as a diff to approve, it may
// take 32 messages.
package telegram
