-- How many customers have placed how many ordinary orders.
SELECT c_count, count(*) AS custdist
FROM (
    SELECT count(o_orderkey) AS c_count
    FROM customer
    LEFT JOIN orders ON o_custkey = c_custkey AND o_comment NOT LIKE '%special%requests%'
    GROUP BY c_custkey
) per_customer
GROUP BY c_count
ORDER BY custdist DESC, c_count DESC;
