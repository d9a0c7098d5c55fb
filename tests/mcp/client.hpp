#pragma once

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "tests/support/fixture.hpp"

namespace beneath::test {

using Json = nlohmann::json;

// A bare client, for what the official ones would never send.
class Client {
 public:
  explicit Client(const Launch& launch) : server(launch) {}
  explicit Client(const Scratch& scratch, std::vector<std::string> flags = {})
      : Client(command(scratch, std::move(flags))) {}

  static Launch command(const Scratch& scratch, std::vector<std::string> flags = {}) {
    flags.insert(flags.begin(), {program("beneath"), "mcp"});
    return scratch.launch(std::move(flags));
  }

  void send(Json message) {
    message["jsonrpc"] = "2.0";
    server.write(message.dump() + '\n');
  }
  Json receive() { return Json::parse(server.read_line()); }
  // Returns the id.
  int request(const std::string& method, const Json& params = Json::object()) {
    send({{"id", ++last_id_}, {"method", method}, {"params", params}});
    return last_id_;
  }
  int begin(const std::string& tool, const Json& arguments) {
    return request("tools/call", {{"name", tool}, {"arguments", arguments}});
  }
  Json result() { return receive().at("result").at("structuredContent"); }
  Json call(const std::string& tool, const Json& arguments) {
    begin(tool, arguments);
    return result();
  }
  std::string bash(const std::string& script) { return call("bash", {{"command", script}}).at("content"); }
  Json initialize(const Json& capabilities = Json::object(), const std::string& version = "2025-11-25") {
    request("initialize", {{"protocolVersion", version}, {"capabilities", capabilities}});
    Json answer = receive();
    send({{"method", "notifications/initialized"}});
    return answer.at("result");
  }

  Process server;

 private:
  int last_id_ = 0;
};

}  // namespace beneath::test
