-- The value shipped between France and Germany, by direction and year.
SELECT seller.n_name AS supp_nation, buyer.n_name AS cust_nation,
    extract(year FROM l_shipdate) AS l_year,
    sum(l_extendedprice * (1 - l_discount)) AS revenue
FROM supplier
JOIN lineitem ON l_suppkey = s_suppkey
JOIN orders ON o_orderkey = l_orderkey
JOIN customer ON c_custkey = o_custkey
JOIN nation seller ON seller.n_nationkey = s_nationkey
JOIN nation buyer ON buyer.n_nationkey = c_nationkey
WHERE l_shipdate BETWEEN date '1995-01-01' AND date '1996-12-31'
    AND (seller.n_name = 'FRANCE' AND buyer.n_name = 'GERMANY'
        OR seller.n_name = 'GERMANY' AND buyer.n_name = 'FRANCE')
GROUP BY supp_nation, cust_nation, l_year
ORDER BY supp_nation, cust_nation, l_year;
