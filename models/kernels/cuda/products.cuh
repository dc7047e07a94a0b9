#pragma once
// Matrix products by cuBLASLt.

#include <cublasLt.h>

#include "credence/models/kernels/cuda/device.cuh"

namespace credence::kernels::cuda {

/// A row-major matrix, or its transpose.
struct Matrix {
  const float* data;
  int rows, columns, stride;
  bool transposed = false;

  [[nodiscard]] Matrix t() const { return {data, rows, columns, stride, !transposed}; }
};

/// Queues products on one stream.
class Products {
 public:
  Products(Precision precision, cudaStream_t stream);

  /// out = a b, plus `bias` in each row if there is one, and then a ReLU if `relu`.
  void operator()(const Matrix& a, const Matrix& b, const Matrix& out, const float* bias = nullptr,
                  bool relu = false) const;

 private:
  Precision precision_;
  cudaStream_t stream_;
  Owned<cublasLtHandle_t, cublasLtDestroy> handle_;
  Array<char> workspace_;
};

}  // namespace credence::kernels::cuda
