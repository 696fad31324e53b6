// An HTTP service gives each stream a direct buffer, in a map from which finished streams are never removed.
// kind: leak
// holder: held STREAMS
// bytes: 200 x 2M
package com.acme;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.nio.ByteBuffer;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.ConcurrentLinkedQueue;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;

final class DirectBuffers {
  private static final Map<String, ByteBuffer> STREAMS = new ConcurrentHashMap<>();
  private static final Queue<ByteBuffer> SPARE = new ConcurrentLinkedQueue<>();

  private static ByteBuffer open(String stream) {
    ByteBuffer spare = SPARE.poll();
    return spare != null ? spare.clear() : ByteBuffer.allocateDirect(2 * Load.MIB); // GUILTY
  }

  private static void transcribe(HttpExchange exchange) throws IOException {
    String stream = exchange.getRequestURI().getPath();
    STREAMS.computeIfAbsent(stream, DirectBuffers::open).put(exchange.getRequestBody().readAllBytes());
    if (Load.HEALTHY) {
      SPARE.add(STREAMS.remove(stream));
    }
    exchange.sendResponseHeaders(204, -1);
    exchange.close();
  }

  public static void main(String[] arguments) throws Exception {
    ExecutorService workers = Executors.newFixedThreadPool(2);
    HttpServer server = HttpServer.create(new InetSocketAddress("127.0.0.1", 0), 0);
    server.createContext("/transcribe", DirectBuffers::transcribe);
    server.setExecutor(workers);
    server.start();
    try {
      Load.http(200, server.getAddress().getPort(), "/transcribe");
    } finally {
      server.stop(0);
      workers.shutdown();
    }
  }
}
