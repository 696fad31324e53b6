package com.acme;

import java.io.InputStream;
import java.net.Proxy;
import java.net.URI;
import java.nio.file.Path;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;

/** The traffic of a pair: a fixed number of requests, spread over six seconds. */
final class Load {
  static final boolean HEALTHY = System.getenv("TWIN").equals("healthy");
  static final Path MODELS = Path.of(System.getenv("MODELS"));
  static final int MIB = 1 << 20;

  interface Handler {
    void handle(int request) throws Exception;
  }

  private Load() {}

  static void run(int requests, Handler handler) throws Exception {
    run(requests, Executors.newFixedThreadPool(2), handler);
  }

  static void run(int requests, ExecutorService pool, Handler handler) throws Exception {
    long start = System.nanoTime();
    try {
      for (int number = 0; number < requests; number++) {
        int request = number;
        pool.submit(() -> {
          handler.handle(request);
          return null;
        }).get();
        TimeUnit.NANOSECONDS.sleep(start + TimeUnit.SECONDS.toNanos(6) * (number + 1) / requests - System.nanoTime());
      }
      Thread.sleep(500);
    } finally {
      pool.shutdown();
    }
  }

  static void http(int requests, int port, String path) throws Exception {
    run(requests, request -> {
      URI address = URI.create("http://127.0.0.1:" + port + path + "/" + request);
      try (InputStream reply = address.toURL().openConnection(Proxy.NO_PROXY).getInputStream()) {
        reply.readAllBytes();
      }
    });
  }
}
