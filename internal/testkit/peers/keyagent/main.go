// Command keyagent is the ssh-agent that litewitness needs. It holds one fresh
// Ed25519 key, whose fingerprint it prints once the socket is listening.
//
//	keyagent SOCKET
package main

import (
	"crypto/ed25519"
	"fmt"
	"log"
	"net"
	"os"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: keyagent SOCKET")
	}
	log.Fatal(serve(os.Args[1]))
}

func serve(socket string) error {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return err
	}
	keyring := agent.NewKeyring()
	if err := keyring.Add(agent.AddedKey{PrivateKey: private}); err != nil {
		return err
	}
	key, err := ssh.NewPublicKey(public)
	if err != nil {
		return err
	}
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	fmt.Println(ssh.FingerprintSHA256(key))
	for {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		go func() { log.Print(agent.ServeAgent(keyring, conn)) }()
	}
}
