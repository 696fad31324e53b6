package tenure;

import java.util.concurrent.Executor;

/** How to adopt. By default the object has no name and counts as no bytes. */
public final class AdoptOptions {
  byte[] name;
  Space space = Space.HOST;
  long bytes;
  boolean measured;
  long address;
  Executor executor;
  Resource reservation;
  boolean hasSite = true;

  public AdoptOptions() {}

  public AdoptOptions name(String value) {
    name = Native.utf8(value);
    return this;
  }

  public AdoptOptions space(Space value) {
    space = value;
    return this;
  }

  /** What budgets are charged. Reports label it as declared. */
  public AdoptOptions bytes(long value) {
    bytes = Native.unsigned(value, "a size");
    measured = false;
    return this;
  }

  /** The same, but labelled as exact. */
  public AdoptOptions exactBytes(long value) {
    bytes(value);
    measured = true;
    return this;
  }

  /** The native pointer that the object stands for. It, and not the Java object, can then be adopted only once. */
  public AdoptOptions address(long pointer) {
    address = pointer;
    return this;
  }

  /** For an object that must be destroyed on a certain thread. If the executor refuses, the object stays alive. */
  public AdoptOptions executor(Executor value) {
    executor = value;
    return this;
  }

  /** From {@link Owner#reserve}. It is used up, and the bytes are then charged even if that overdraws a budget. */
  public AdoptOptions reservation(Resource value) {
    reservation = value;
    return this;
  }

  /** For an object that was made elsewhere, so that reports do not blame the line that adopted it. */
  public AdoptOptions withoutSite() {
    hasSite = false;
    return this;
  }
}
