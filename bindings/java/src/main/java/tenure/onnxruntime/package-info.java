/**
 * ONNX Runtime's sessions, values and results as tenure's objects. A scope closes them in the right order, closing
 * twice is harmless, and a close during a run waits for its end without blocking. Close the wrappers, not what they
 * adopted. It needs com.microsoft.onnxruntime:onnxruntime on the class path.
 */
package tenure.onnxruntime;
