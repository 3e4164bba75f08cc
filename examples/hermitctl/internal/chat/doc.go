// Package chat is the terminal's side of a conversation with an agent.
//
// At least the last 500 messages to each agent are kept in
// .hermit/agents/NAME/typed.jsonl, less those that begin with a space or are over
// 16 KiB. Without bracketed paste, each pasted line is a message. When the window
// narrows, the terminal is trusted to rewrap its rows, as tmux does; one that cuts
// them off may lose a few above the prompt.
package chat
