// An agent is an ordinary program. The message is on stdin, and what it prints is the result.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"strings"
)

func main() {
	message, err := io.ReadAll(os.Stdin)
	if err != nil {
		// Any exit status but 0 fails the task, with the end of stderr.
		log.Fatal(err)
	}
	fmt.Printf("Hello, %s!", strings.TrimSpace(string(message)))
}
