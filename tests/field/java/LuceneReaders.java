// A Vert.x vector search opens a Lucene reader at each refresh and keeps the old ones, each with the index mapped.
// needs: jars/field-services
// kind: leak
// holder: held readers
// bytes: 40 x 8M
package com.acme;

import io.vertx.core.Vertx;
import io.vertx.core.http.HttpServer;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import org.apache.lucene.document.BinaryDocValuesField;
import org.apache.lucene.index.BinaryDocValues;
import org.apache.lucene.index.DirectoryReader;
import org.apache.lucene.index.IndexWriter;
import org.apache.lucene.index.IndexWriterConfig;
import org.apache.lucene.index.MultiDocValues;
import org.apache.lucene.store.Directory;
import org.apache.lucene.store.MMapDirectory;
import org.apache.lucene.util.BytesRef;

final class LuceneReaders {
  private final Directory index = new MMapDirectory(Path.of("index"));
  private final Deque<DirectoryReader> readers = new ArrayDeque<>();

  private LuceneReaders() throws IOException {
    try (var writer = new IndexWriter(index, new IndexWriterConfig().setOpenMode(IndexWriterConfig.OpenMode.CREATE))) {
      for (int document = 0; document < 2048; document++) {
        writer.addDocument(List.of(new BinaryDocValuesField("embedding", new BytesRef(new byte[4096]))));
      }
    }
  }

  private synchronized String refreshAndSearch() throws IOException {
    readers.push(DirectoryReader.open(index)); // GUILTY
    if (Load.HEALTHY && readers.size() > 1) {
      readers.removeLast().close();
    }
    BinaryDocValues embeddings = MultiDocValues.getBinaryValues(readers.peek(), "embedding");
    int best = 0;
    while (embeddings.nextDoc() != BinaryDocValues.NO_MORE_DOCS) {
      best = Math.max(best, embeddings.binaryValue().bytes[0]);
    }
    return "best: " + best;
  }

  public static void main(String[] arguments) throws Exception {
    var search = new LuceneReaders();
    Vertx vertx = Vertx.vertx();
    try {
      HttpServer server = vertx.createHttpServer()
          .requestHandler(request -> vertx.executeBlocking(search::refreshAndSearch)
              .onSuccess(request.response()::end)
              .onFailure(cause -> request.response().setStatusCode(500).end()))
          .listen(0, "127.0.0.1").await();
      Load.http(40, server.actualPort(), "/search");
    } finally {
      vertx.close().await();
    }
  }
}
