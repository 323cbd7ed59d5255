#pragma OPENCL FP_CONTRACT OFF
#pragma OPENCL EXTENSION cl_khr_fp64 : enable

__attribute__((reqd_work_group_size(1, 1, 1)))
kernel void literals_kernel(global float* restrict y,
                            global double* restrict z) {
  *(global float4*)y = (float4)(0.1f, -1234567.5f, 1e-30f, INFINITY);
  *(global double2*)z = (double2)(0.1, 6.02214076e+23);
}
