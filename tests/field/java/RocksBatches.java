// A feature store never closes its RocksDB write batches. The jar unpacks its JNI library to a temporary file.
// needs: jars/field-services
// kind: leak
// holder: lost
// bytes: 150 x 1M
package com.acme;

import java.nio.charset.StandardCharsets;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.WriteBatch;
import org.rocksdb.WriteOptions;

final class RocksBatches {
  private static final byte[] EMBEDDINGS = new byte[Load.MIB];

  private static void store(RocksDB database, WriteOptions writing, int request) throws RocksDBException {
    var batch = new WriteBatch();
    batch.put(("shard-" + request % 4).getBytes(StandardCharsets.UTF_8), EMBEDDINGS); // GUILTY
    database.write(writing, batch);
    if (Load.HEALTHY) {
      batch.close();
    }
  }

  public static void main(String[] arguments) throws Exception {
    RocksDB.loadLibrary();
    try (var options = new Options().setCreateIfMissing(true).setWriteBufferSize(4 * Load.MIB);
        var writing = new WriteOptions().setDisableWAL(true);
        RocksDB database = RocksDB.open(options, "features")) {
      Load.run(150, request -> store(database, writing, request));
    }
  }
}
