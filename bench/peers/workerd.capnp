using Workerd = import "/workerd/workerd.capnp";

const config :Workerd.Config = (
  services = [(
    name = "echo",
    worker = (modules = [(name = "echo", esModule = embed "worker.js")], compatibilityDate = "2026-01-01"),
  )],
  # The benchmark gives the address.
  sockets = [(name = "http", http = (), service = "echo")],
);
